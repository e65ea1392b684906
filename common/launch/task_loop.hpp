// The launch protocol, as one task runs it: it starts the node's leader or waits for it, and does as it says.
#pragma once

#include "common/launch/leader.hpp"

namespace presto {

struct LeaderEnd {
  Outcome outcome = Outcome::fail;
  std::string death;  // "was killed by signal 9"; empty if it ended by itself
};

// What the protocol needs of the task that it runs in.
class TaskServices {
 public:
  TaskServices() = default;
  TaskServices(const TaskServices&) = delete;
  TaskServices& operator=(const TaskServices&) = delete;
  virtual ~TaskServices() = default;

  // The other end of TaskMail.
  virtual void answer(const std::string& message) = 0;
  virtual std::optional<TaskOrder> await_order(const Deadline& deadline) = 0;
  virtual unsigned leader_signs_of_life() = 0;

  // False if another task has started it. The leader ends with the task that started it.
  virtual bool start_leader(const Deadline& tasks_arrive) = 0;
  virtual std::optional<LeaderEnd> await_leader(const Deadline& deadline) = 0;

  virtual Findings set_up(const TaskOrder& order) = 0;  // may hang in the file system
  virtual void undo_set_up() = 0;
  virtual void tell_user(const Finding& about_this_node) = 0;
};

struct TaskEnd {
  Outcome outcome = Outcome::fail;
  TaskOrder order;  // with `start`
  bool has_led = false;
};

// `view` is the task's first message to the leader.
TaskEnd follow_leader(int slot, std::chrono::milliseconds timeout, const std::string& view,
                      TaskServices& services);

}  // namespace presto
