#include "common/messaging/task_loop.hpp"

#include "common/base/format.hpp"

namespace presto {
namespace {

using namespace std::chrono_literals;

class TaskLoop {
 public:
  TaskLoop(int slot, std::chrono::milliseconds timeout, MessageLink& leader, TaskServices& services)
      : slot_(slot), timeout_(timeout), leader_(leader), services_(services) {}

  TaskEnd run();

 private:
  // Longer than any of the leader's steps may take. Its parent says so, before another task fails the step.
  Deadline longest_silence() const { return Deadline(2 * timeout_ + (leads_ ? 30s : 35s)); }
  std::optional<Message> await_last_order();
  Outcome await_own_leader();

  int slot_;
  std::chrono::milliseconds timeout_;
  MessageLink& leader_;
  TaskServices& services_;
  bool leads_ = false;
  std::optional<LeaderEnd> leader_end_;
  Deadline patience_ = longest_silence();
};

// The order to start or to withdraw, or nothing if the leader is lost. The first task starts the leader. If
// it does not come, another does, to say so.
std::optional<Message> TaskLoop::await_last_order() {
  const Deadline first_task_arrives(slot_ == 0 ? 0ms : timeout_ / 2);
  for (;;) {
    if (!leads_ && first_task_arrives.passed() && services_.start_leader()) {
      leads_ = true;
      patience_ = longest_silence();
    }
    if (leads_ && !leader_end_) leader_end_ = services_.await_leader(Deadline(0ms));
    std::optional<Message> order = leader_.receive(Deadline(leader_end_ ? 0ms : 250ms));
    if (!order && (leader_end_ || leader_.has_ended() || patience_.passed())) return std::nullopt;
    if (!order) continue;
    patience_ = longest_silence();
    const std::string& verb = order->front();
    if (verb == task_order::alive) continue;
    const bool binds = verb == task_order::bind;
    leader_.send({binds ? pack_findings(services_.bind(ids_in(order->at(1)), ids_in(order->at(2)))) : ""});
    if (verb == task_order::start || verb == task_order::withdraw) return order;
  }
}

// A worker must not inherit a child, and only the leader knows whether all tasks took its last order.
Outcome TaskLoop::await_own_leader() {
  if (!leader_end_) leader_end_ = services_.await_leader(patience_);
  const LeaderEnd end = leader_end_.value_or(LeaderEnd{.death = "hangs"});
  if (end.death.empty()) return end.outcome;
  services_.tell_user(make_finding(
      Code::task_silent, text("the process that checks this node {}", end.death),
      "See in dmesg whether it ran out of memory or is stuck in the kernel, and start the step again."));
  return Outcome::fail;
}

TaskEnd TaskLoop::run() {
  const std::optional<Message> order = await_last_order();
  const bool may_start = order && order->front() == task_order::start;
  if (leads_) {
    const Outcome of_leader = await_own_leader();
    if (of_leader != Outcome::start) return {of_leader};
  }
  if (may_start) return {Outcome::start, unpack_environment(order->at(1))};
  // Of a leader that has ended, its parent tells. A failure here would have srun kill that task first.
  return {!leads_ && (order || leader_.has_ended()) ? Outcome::withdraw : Outcome::fail};
}

}  // namespace

TaskEnd follow_leader(int slot, std::chrono::milliseconds timeout, MessageLink& leader,
                      TaskServices& services) {
  return TaskLoop(slot, timeout, leader, services).run();
}

Finding absent_tasks(const IdSet& slots, std::chrono::milliseconds waited) {
  Finding finding = make_finding(
      Code::task_silent,
      text("a task did not get ready within {:g} s", std::chrono::duration<double>(waited).count()),
      "Look for a slow or hung plugin that plugstack.conf lists before this one. To wait longer, raise "
      "--presto-timeout.");
  finding.slots = slots;
  return finding;
}

}  // namespace presto
