#include "spank/node/crew.hpp"

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/step/verdict.hpp"
#include "common/system/messages_to_user.hpp"

namespace presto {
namespace {

// Any other order is a placement, in JSON.
constexpr const char* order_fence = "fence";
constexpr const char* order_undo = "undo";
constexpr const char* order_start = "start";
constexpr const char* order_withdraw = "withdraw";

// Between two orders the leader may wait out its followers, the probe and the other nodes in turn.
constexpr int leader_patience_factor = 4;
constexpr std::chrono::seconds undo_patience{3};

Finding silent_task_finding(const Deadline& deadline) {
  return make_finding(
      Code::task_silent, text("a task did not get ready within {} s", deadline.allowed_seconds()),
      "Look for a hung file system under --presto-dir or --presto-etc, or a slow plugin before "
      "this one. To wait longer, raise --presto-timeout.");
}

}  // namespace

void Crew::order_all(const std::string& order) {
  for (int slot = 1; slot < leader_.step.slot_count(); ++slot) {
    leader_.step.mailboxes.post(Mailboxes::To::follower, slot, order);
  }
}

std::vector<std::string> Crew::await_all() {
  // Half, so that the finding still reaches the other nodes.
  const Deadline deadline(std::chrono::milliseconds(leader_.step.request.timeout) / 2);
  std::vector<std::string> answers;
  for (int slot = 1; slot < leader_.step.slot_count(); ++slot) {
    auto answer = leader_.step.mailboxes.await(Mailboxes::To::leader, slot, deadline);
    if (!answer) throw Refusal(silent_task_finding(deadline).for_slot(slot));
    answers.push_back(std::move(*answer));
  }
  return answers;
}

std::vector<TaskView> Crew::gather_views() {
  std::vector<TaskView> views{leader_.view};
  for (const std::string& answer : await_all()) views.push_back(parse_json(answer).get<TaskView>());
  return views;
}

Findings Crew::set_up(const Plan& plan) {
  for (const Slot& slot : plan.slots) {
    if (slot.index == 0) continue;
    leader_.step.mailboxes.post(Mailboxes::To::follower, slot.index,
                                dump_json({{"fabric", plan.fabric}, {"slot", slot}}));
  }
  leader_.set_up(plan.fabric, plan.slots.at(0));
  Findings findings = leader_.setup.findings;
  for (const std::string& answer : await_all()) findings += decode_findings(answer);
  return findings;
}

void Crew::fence() {
  order_all(order_fence);
  leader_.pmi.fence();
}

void Crew::undo_setups() {
  order_all(order_undo);
  undo_setup(leader_.setup);
  const Deadline deadline(undo_patience);
  for (int slot = 1; slot < leader_.step.slot_count(); ++slot) {
    leader_.step.mailboxes.await(Mailboxes::To::leader, slot, deadline);
  }
}

void Crew::dismiss(Outcome outcome) {
  order_all(outcome == Outcome::start ? order_start : order_withdraw);
}

Outcome follow_leader(Task& task) {
  const Mailboxes& mail = task.step.mailboxes;
  mail.post(Mailboxes::To::leader, task.slot, dump_json(task.view));
  for (;;) {
    const Deadline deadline(leader_patience_factor * task.step.request.timeout + std::chrono::seconds(15));
    const auto order = mail.await(Mailboxes::To::follower, task.slot, deadline);
    if (!order && task.slot == 1)
      print_findings(at_node({silent_task_finding(deadline).for_slot(0)}, task.node));
    if (!order) return Outcome::fail;
    if (order == order_start) return Outcome::start;
    if (order == order_withdraw) return Outcome::withdraw;
    if (order == order_fence) {
      try {
        task.pmi.fence();
      } catch (const ExchangeBroken&) {  // NOLINT(bugprone-empty-catch): the leader's fence fails too
      }
    } else if (order == order_undo) {
      undo_setup(task.setup);
      mail.post(Mailboxes::To::leader, task.slot, "");
    } else {
      const Json placement = parse_json(*order);
      task.set_up(placement.at("fabric").get<Fabric>(), placement.at("slot").get<Slot>());
      mail.post(Mailboxes::To::leader, task.slot, encode_findings(task.setup.findings));
    }
  }
}

}  // namespace presto
