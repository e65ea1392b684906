#include "common/launch/local_tasks.hpp"

#include <utility>

#include "common/base/format.hpp"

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

void LocalTasks::order_all(const char* verb) {
  for (int slot = 0; slot < count_; ++slot) mail_.post(slot, {verb});
}

std::vector<std::string> LocalTasks::await_answers(const Deadline& deadline) {
  std::vector<std::string> answers(static_cast<std::size_t>(count_));
  for (int slot = 0; slot < count_; ++slot) {
    if (stuck_.contains(slot)) continue;
    if (std::optional<Message> answer = mail_.await(slot, deadline)) {
      answers[slot] = std::move(answer->front());
    } else {
      stuck_.insert(slot);
    }
  }
  return answers;
}

std::vector<std::string> LocalTasks::await_descriptions(const Deadline& deadline,
                                                        std::chrono::milliseconds allowed) {
  std::vector<std::string> descriptions = await_answers(deadline);
  if (!stuck_.empty()) throw Refusal(absent_tasks(stuck_, allowed));
  return descriptions;
}

void LocalTasks::order_binding(const Plan& plan) {
  is_binding_ = true;
  for (const Slot& slot : plan.slots)
    mail_.post(slot.index, {task_order::bind, slot.cpus.str(), slot.numa_nodes.str()});
}

Findings LocalTasks::await_binding(const Deadline& deadline) {
  Findings findings;
  if (!std::exchange(is_binding_, false)) return findings;
  for (const std::string& answer : await_answers(deadline)) findings += unpack_findings(answer);
  return stuck_.empty() ? findings : findings += stopped_tasks(stuck_, deadline);
}

void LocalTasks::expect_answers(std::chrono::milliseconds patience) {
  const Deadline deadline(patience);
  await_answers(deadline);
  if (!stuck_.empty()) throw Refusal(stopped_tasks(stuck_, deadline));
}

void LocalTasks::expect_all_alive(std::chrono::milliseconds patience) {
  order_all(task_order::answer);
  expect_answers(patience);
}

void LocalTasks::start(const std::vector<Environment>& variables, std::chrono::milliseconds patience) {
  has_last_order_ = true;
  for (int slot = 0; slot < count_; ++slot)
    mail_.post(slot, {task_order::start, pack_environment(variables.at(slot))});
  expect_answers(patience);
}

void LocalTasks::withdraw(std::chrono::milliseconds patience) {
  if (std::exchange(has_last_order_, true)) return;
  order_all(task_order::withdraw);
  await_answers(Deadline(patience));
}

void LocalTasks::show_alive() {
  if (!next_sign_of_life_.passed() || has_last_order_) return;
  next_sign_of_life_ = Deadline(std::chrono::seconds(1));
  order_all(task_order::alive);
}

}  // namespace presto
