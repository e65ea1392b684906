#include "common/launch/task_loop.hpp"

#include <utility>

#include "common/base/format.hpp"

namespace presto {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds task_poll{250};

class TaskLoop {
 public:
  TaskLoop(int slot, std::chrono::milliseconds timeout, TaskServices& services)
      : slot_(slot), timeout_(timeout), services_(services) {}

  TaskEnd run(const std::string& view);

 private:
  // Longer than any of the leader's steps may take. Its parent says so, before another task fails the step.
  Deadline longest_silence() const { return Deadline(2 * timeout_ + (leads_ ? 30s : 35s)); }
  bool leader_seems_hung();
  std::optional<TaskOrder> await_last_order();
  Outcome await_own_leader();

  int slot_;
  std::chrono::milliseconds timeout_;
  TaskServices& services_;
  unsigned signs_of_life_ = 0;
  bool leads_ = false;
  std::optional<LeaderEnd> leader_end_;
  Deadline patience_ = longest_silence();
};

bool TaskLoop::leader_seems_hung() {
  const unsigned signs = services_.leader_signs_of_life();
  if (std::exchange(signs_of_life_, signs) != signs) patience_ = longest_silence();
  return patience_.passed();
}

// The order to start or to withdraw, or nothing if the leader is lost. The first task starts the leader. If
// it does not come, another does, to say so.
std::optional<TaskOrder> TaskLoop::await_last_order() {
  const Deadline tasks_arrive(timeout_ / 2);
  for (bool is_lost = false; !is_lost;) {
    if (!leads_ && (slot_ == 0 || tasks_arrive.passed()) && services_.start_leader(tasks_arrive)) {
      leads_ = true;
      patience_ = longest_silence();
    }
    if (leads_ && !leader_end_) leader_end_ = services_.await_leader(Deadline(0ms));
    std::optional<TaskOrder> order = services_.await_order(Deadline(leader_end_ ? 0ms : task_poll));
    if (order && (order->kind == TaskOrder::Kind::start || order->kind == TaskOrder::Kind::withdraw))
      return order;
    if (order)
      services_.answer(order->kind == TaskOrder::Kind::set_up ? encode_findings(services_.set_up(*order))
                                                              : "");
    is_lost = !order && (leader_end_ || leader_seems_hung());
  }
  return std::nullopt;
}

Outcome TaskLoop::await_own_leader() {
  while (!leader_end_ && !leader_seems_hung()) leader_end_ = services_.await_leader(Deadline(task_poll));
  const LeaderEnd end = leader_end_.value_or(LeaderEnd{.death = "hangs"});
  if (end.death.empty()) return end.outcome;
  services_.tell_user(make_finding(
      Code::task_silent, text("the process that checks this node {}", end.death),
      "See in dmesg whether it ran out of memory or is stuck in the kernel, and start the step again."));
  return Outcome::fail;
}

TaskEnd TaskLoop::run(const std::string& view) {
  services_.answer(view);
  const std::optional<TaskOrder> order = await_last_order();
  if (order && order->kind == TaskOrder::Kind::start) {
    services_.answer("");
    if (!leads_ || await_own_leader() == Outcome::start) return {Outcome::start, *order, leads_};
    services_.undo_set_up();
    return {};
  }
  services_.undo_set_up();
  services_.answer("");
  const Outcome of_leader = leads_ ? await_own_leader() : Outcome::withdraw;
  return {order && of_leader == Outcome::withdraw ? Outcome::withdraw : Outcome::fail};
}

}  // namespace

TaskEnd follow_leader(int slot, std::chrono::milliseconds timeout, const std::string& view,
                      TaskServices& services) {
  return TaskLoop(slot, timeout, services).run(view);
}

}  // namespace presto
