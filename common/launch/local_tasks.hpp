// The tasks of one node, as its leader sees them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/messaging/task_loop.hpp"
#include "common/model/plan.hpp"

namespace presto {

class TaskMail {
 public:
  virtual ~TaskMail() = default;

  virtual void post(int slot, const Message& order) = 0;  // lost if the task has not come

  // A task that has died is silent until the deadline: Slurm tells of it, and most often ends the step.
  virtual std::optional<Message> await(int slot, const Deadline& deadline) = 0;
};

class LocalTasks {
 public:
  LocalTasks(TaskMail& mail, int count) : mail_(mail), count_(count) {}

  // In slot order. Throws Refusal if a task does not come; `allowed` is the time that it had in all.
  std::vector<std::string> await_descriptions(const Deadline& deadline, std::chrono::milliseconds allowed);

  void order_binding(const Plan& plan);
  Findings await_binding(const Deadline& deadline);

  // These two throw Refusal if a task does not answer.
  void expect_all_alive(std::chrono::milliseconds patience);
  void start(const std::vector<Environment>& variables, std::chrono::milliseconds patience);

  void withdraw(std::chrono::milliseconds patience);
  void show_alive();  // keeps the tasks from giving up on the leader

  // Those that did not answer in time, and so would not end by themselves.
  bool has_stuck_tasks() const { return !stuck_.empty(); }

 private:
  void order_all(const char* verb);
  std::vector<std::string> await_answers(const Deadline& deadline);
  void expect_answers(std::chrono::milliseconds patience);

  TaskMail& mail_;
  int count_;
  IdSet stuck_;
  bool is_binding_ = false;
  bool has_last_order_ = false;
  Deadline next_sign_of_life_{std::chrono::seconds(1)};
};

}  // namespace presto
