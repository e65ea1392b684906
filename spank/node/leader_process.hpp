// The node's leader is a child of one of its tasks, and ends before that task becomes a worker.
#pragma once

#include <sys/types.h>

#include <optional>

#include "common/launch/task_loop.hpp"
#include "spank/node/task.hpp"

namespace presto {

// The leader waits for the node's tasks until `tasks_arrive`.
pid_t fork_leader(const Task& parent, const Deadline& tasks_arrive);

std::optional<LeaderEnd> reap_leader(pid_t leader, const Deadline& deadline);

}  // namespace presto
