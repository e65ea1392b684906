#include "common/launch/local_tasks.hpp"

#include <utility>

#include "common/base/format.hpp"
#include "common/base/json.hpp"

namespace presto {
namespace {

Finding stopped_tasks(const IdSet& slots, const Deadline& deadline) {
  Finding finding = make_finding(
      Code::task_silent, text("a task did not answer within {:.3g} s", deadline.allowed_seconds()),
      "It was stopped or killed, or the node is short of memory: read dmesg. To wait longer, "
      "raise --presto-timeout.");
  finding.slots = slots;
  return finding;
}

}  // namespace

Finding absent_tasks(const IdSet& slots, const Deadline& deadline) {
  Finding finding = make_finding(Code::task_silent,
                                 text("a task did not get ready within {:g} s", deadline.allowed_seconds()),
                                 "Look for a slow or hung plugin that plugstack.conf lists before this one. "
                                 "To wait longer, raise --presto-timeout.");
  finding.slots = slots;
  return finding;
}

Finding hung_file_system(const Request& request, double seconds) {
  return make_finding(Code::file_system_hung,
                      text("the file system of {}{} did not answer within {:.3g} s", request.run_folder,
                           request.etc_template.empty() ? "" : " or of " + request.etc_template, seconds),
                      "Ask the admin whether its server is up, or use a folder elsewhere. If it is only "
                      "slow, raise --presto-timeout.");
}

PRESTO_JSON_ROW(TaskOrder, kind, fabric, slots)

std::string encode_task_order(const TaskOrder& order) {
  return dump_json(order);
}

TaskOrder decode_task_order(const std::string& order) {
  return parse_json(order).get<TaskOrder>();
}

std::vector<std::string> LocalTasks::await_answers(const Deadline& deadline) {
  std::vector<std::string> answers;
  for (int slot = 0; slot < count_; ++slot) {
    if (stuck_.contains(slot)) continue;
    std::optional<std::string> answer = mail_.await(slot, deadline);
    if (answer) {
      answers.push_back(std::move(*answer));
    } else {
      stuck_.insert(slot);
    }
  }
  return answers;
}

std::vector<std::string> LocalTasks::await_views(const Deadline& deadline) {
  std::vector<std::string> views = await_answers(deadline);
  if (!stuck_.empty()) throw Refusal(absent_tasks(stuck_, deadline));
  return views;
}

void LocalTasks::order_set_up(const Plan& plan) {
  for (const Slot& slot : plan.slots) mail_.post(slot.index, {TaskOrder::Kind::set_up, plan.fabric, {slot}});
}

Findings LocalTasks::await_set_up(const Request& request, const Deadline& deadline) {
  Findings findings;
  for (const std::string& answer : await_answers(deadline)) findings += decode_findings(answer);
  if (stuck_.empty()) return findings;
  // Besides its folder and its config, a task's set-up is two system calls.
  const bool is_at_work = std::ranges::any_of(stuck_, [&](int slot) { return mail_.has_read_all(slot); });
  if (request.run_folder.empty() || !is_at_work) return findings += stopped_tasks(stuck_, deadline);
  return findings += hung_file_system(request, deadline.allowed_seconds());
}

void LocalTasks::expect_answers(std::chrono::milliseconds patience) {
  const Deadline deadline(patience);
  await_answers(deadline);
  if (!stuck_.empty()) throw Refusal(stopped_tasks(stuck_, deadline));
}

void LocalTasks::expect_all_alive(std::chrono::milliseconds patience) {
  for (int slot = 0; slot < count_; ++slot) mail_.post(slot, {TaskOrder::Kind::answer});
  expect_answers(patience);
}

void LocalTasks::start(const Plan& plan, std::chrono::milliseconds patience) {
  has_last_order_ = true;
  for (const Slot& slot : plan.slots)
    mail_.post(slot.index,
               {TaskOrder::Kind::start, plan.fabric, slot.index == 0 ? plan.slots : std::vector{slot}});
  expect_answers(patience);
}

void LocalTasks::withdraw(std::chrono::milliseconds patience) {
  if (std::exchange(has_last_order_, true)) return;
  for (int slot = 0; slot < count_; ++slot) mail_.post(slot, {TaskOrder::Kind::withdraw});
  await_answers(Deadline(patience));
}

// The first task last, since the leader ends with it.
void LocalTasks::kill_stuck_tasks() {
  std::for_each(stuck_.ids().rbegin(), stuck_.ids().rend(), [&](int slot) { mail_.kill(slot); });
}

}  // namespace presto
