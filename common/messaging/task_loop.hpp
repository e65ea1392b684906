// The launch, as one task runs it: it starts the node's leader or waits for it, and does as it says.
#pragma once

#include "common/messaging/message.hpp"

namespace presto {

// A task first sends its packed description. It answers each order but `alive` with one field.
namespace task_order {
inline constexpr const char* alive = "alive";  // the leader waits for other nodes
inline constexpr const char* bind = "bind";    // CPUs, NUMA nodes; the answer is packed findings
inline constexpr const char* answer = "answer";
inline constexpr const char* start = "start";  // the packed variables to export
inline constexpr const char* withdraw = "withdraw";
}  // namespace task_order

// How a leader ends, as its exit status. srun prints a line for each node with a failed task. So of a refused
// step only one node fails, which is enough for srun and the accounting, and the others withdraw with 0.
enum class Outcome { start = 0, withdraw = 100, fail = 1, cut_off = 69 };

struct LeaderEnd {
  Outcome outcome = Outcome::fail;
  std::string death;  // "was killed by signal 9"; empty if it ended by itself
};

// What the launch needs of the task that it runs in.
class TaskServices {
 public:
  virtual ~TaskServices() = default;

  // False if another task has started it. The leader ends with the task that started it.
  virtual bool start_leader() = 0;
  virtual std::optional<LeaderEnd> await_leader(const Deadline& deadline) = 0;

  virtual Findings bind(const IdSet& cpus, const IdSet& numa_nodes) = 0;
  virtual void tell_user(Finding about_this_node) = 0;
};

struct TaskEnd {
  Outcome outcome = Outcome::fail;
  Environment variables;  // with `start`
};

TaskEnd follow_leader(int slot, std::chrono::milliseconds timeout, MessageLink& leader,
                      TaskServices& services);

// For tasks that have not reached the plugin in that time.
Finding absent_tasks(const IdSet& slots, std::chrono::milliseconds waited);

}  // namespace presto
