// The node's leader is a child of one of its tasks, and ends before that task becomes a worker.
#pragma once

#include <sys/types.h>

#include <optional>

#include "common/launch/leader.hpp"
#include "spank/node/task.hpp"

namespace presto {

class LeaderProcess {
 public:
  // Forks. The leader waits for the node's tasks until `tasks_arrive`.
  LeaderProcess(const Task& parent, const Deadline& tasks_arrive);

  // How the leader ended, once it has. One that died or hangs is told of, and counts as `fail`.
  std::optional<Outcome> poll_outcome();
  Outcome await_outcome();

 private:
  const Task& parent_;
  pid_t pid_;
  std::optional<Outcome> outcome_;
};

// Runs out when the leader has shown no sign of life for longer than any of its steps may take.
class LeaderPatience {
 public:
  explicit LeaderPatience(const Step& step);
  bool has_run_out();

 private:
  const Step& step_;
  unsigned signs_;
  Deadline deadline_;
};

// Tells the user that the node's leader `what`.
void tell_of_lost_leader(const Task& task, const std::string& what);

}  // namespace presto
