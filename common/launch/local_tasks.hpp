// The tasks of one node, as its leader sees them. The leader is a process of its own, so that it can still
// speak when a task hangs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/deadline.hpp"
#include "common/model/request.hpp"
#include "common/step/node_report.hpp"

namespace presto {

// A task first sends its view of its own limits. It answers `set_up` with findings, and the other orders with
// an empty message: `withdraw` when it has taken its folder away.
struct TaskOrder {
  enum class Kind { set_up, answer, start, withdraw };

  Kind kind = Kind::withdraw;
  Fabric fabric = Fabric::off;
  std::vector<Slot> slots;  // its own; with `start`, the first task gets the whole node's
};

std::string encode_task_order(const TaskOrder& order);
TaskOrder decode_task_order(const std::string& order);

// For tasks that have not reached the plugin by the deadline.
Finding absent_tasks(const IdSet& slots, const Deadline& deadline);

class TaskMail {
 public:
  TaskMail() = default;
  TaskMail(const TaskMail&) = delete;
  TaskMail& operator=(const TaskMail&) = delete;
  virtual ~TaskMail() = default;

  virtual void post(int slot, const TaskOrder& order) = 0;
  virtual std::optional<std::string> await(int slot, const Deadline& deadline) = 0;
  virtual bool has_read_all(int slot) = 0;
  virtual void show_alive() = 0;  // keeps the tasks from giving up on the leader
  virtual void kill(int slot) = 0;
};

class LocalTasks {
 public:
  LocalTasks(TaskMail& mail, int count) : mail_(mail), count_(count) {}

  // In slot order. Throws Refusal if a task does not come.
  std::vector<std::string> await_views(const Deadline& deadline);

  void order_set_up(const Plan& plan);
  Findings await_set_up(const Request& request, const Deadline& deadline);

  // These two throw Refusal if a task does not answer.
  void expect_all_alive(std::chrono::milliseconds patience);
  void start(const Plan& plan, std::chrono::milliseconds patience);

  void withdraw(std::chrono::milliseconds patience);

  // Those that did not answer in time, and so would not end by themselves.
  bool has_stuck_tasks() const { return !stuck_.empty(); }
  void kill_stuck_tasks();

 private:
  std::vector<std::string> await_answers(const Deadline& deadline);
  void expect_answers(std::chrono::milliseconds patience);

  TaskMail& mail_;
  int count_;
  IdSet stuck_;
  bool has_last_order_ = false;
};

Finding hung_file_system(const Request& request, double seconds);

}  // namespace presto
