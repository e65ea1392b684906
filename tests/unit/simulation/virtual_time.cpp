#include "tests/unit/simulation/virtual_time.hpp"

#include <cxxabi.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <exception>

// AddressSanitizer must be told of a change of stacks. Without it these are null.
extern "C" {
// NOLINTBEGIN(bugprone-reserved-identifier)
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** saved, const void* bottom, std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* saved, const void** bottom, std::size_t* size);
// NOLINTEND(bugprone-reserved-identifier)
}

namespace presto::test {
namespace {

struct Killed : std::exception {};

using Stack = std::array<char, std::size_t{96} << 10U>;

// The C++ run time keeps the exceptions that are being handled in two words for each thread.
using CaughtExceptions = std::array<void*, 2>;

VirtualTime* running_time = nullptr;
Time time_suspended{0};
ucontext_t scheduler_context;
const void* scheduler_stack = nullptr;
std::size_t scheduler_stack_size = 0;

void leave_stack(void** saved, const void* next_bottom, std::size_t next_size) {
  if (__sanitizer_start_switch_fiber != nullptr)
    __sanitizer_start_switch_fiber(saved, next_bottom, next_size);
}

void arrive_on_stack(void* saved, const void** last_bottom, std::size_t* last_size) {
  if (__sanitizer_finish_switch_fiber != nullptr)
    __sanitizer_finish_switch_fiber(saved, last_bottom, last_size);
}

}  // namespace

struct VirtualTime::Process {
  std::function<void()> work;
  std::unique_ptr<Stack> stack = std::make_unique_for_overwrite<Stack>();
  ucontext_t context{};
  CaughtExceptions exceptions{};
  Time frozen_until{0};
  unsigned waits = 0;  // tells the timer of this wait from those of earlier ones
  bool is_killed = false;
  bool has_ended = false;
};

VirtualTime::VirtualTime() {
  running_time = this;
  time_suspended = std::chrono::seconds(1);
  RunningClock::use_source(
      [] { return std::chrono::steady_clock::time_point(running_time->now_ + time_suspended); });
}

VirtualTime::~VirtualTime() {
  RunningClock::use_source(nullptr);
}

void VirtualTime::suspend_all(Time time) {
  RunningClock::now();
  time_suspended += time;
  RunningClock::note_resumed();
}

void VirtualTime::never_suspended(const std::function<void()>& work) {
  const auto stopped = std::chrono::duration_cast<Time>(RunningClock::time_stopped());
  time_suspended += stopped;
  work();
  time_suspended -= stopped;
}

void VirtualTime::after(Time delay, std::function<void()> event) {
  events_.emplace(now_ + delay, std::move(event));
}

int VirtualTime::run(Time limit) {
  while (!events_.empty() && events_.begin()->first <= limit) {
    auto event = events_.extract(events_.begin());
    now_ = event.key();
    event.mapped()();
  }
  int running = 0;
  for (const std::unique_ptr<Process>& process : processes_) {
    if (!process->has_ended && process->frozen_until < for_ever) ++running;
    process->is_killed = true;
    resume(*process);
  }
  return running;
}

void VirtualTime::run_current_process() {
  arrive_on_stack(nullptr, &scheduler_stack, &scheduler_stack_size);
  Process& process = *running_time->current_;
  try {
    running_time->take_signals();
    process.work();
  } catch (const Killed&) {  // NOLINT(bugprone-empty-catch): the stack is unwound, and that is all
  }
  process.has_ended = true;
  leave_stack(nullptr, scheduler_stack, scheduler_stack_size);
  ::setcontext(&scheduler_context);
}

VirtualTime::Process* VirtualTime::spawn(std::function<void()> work) {
  Process& process = *processes_.emplace_back(std::make_unique<Process>(Process{std::move(work)}));
  ::getcontext(&process.context);
  process.context.uc_stack = {.ss_sp = process.stack->data(), .ss_size = process.stack->size()};
  ::makecontext(&process.context, run_current_process, 0);
  wake(&process);
  return &process;
}

void VirtualTime::resume(Process& process) {
  if (process.has_ended) return;
  current_ = &process;
  ++process.waits;
  auto& of_thread = *reinterpret_cast<CaughtExceptions*>(abi::__cxa_get_globals());
  std::swap(of_thread, process.exceptions);
  void* saved = nullptr;
  leave_stack(&saved, process.stack->data(), process.stack->size());
  ::swapcontext(&scheduler_context, &process.context);
  arrive_on_stack(saved, nullptr, nullptr);
  std::swap(of_thread, process.exceptions);
  current_ = nullptr;
}

void VirtualTime::yield_for(Time time) {
  Process* process = current_;
  after(time, [this, process, wait = process->waits] {
    if (process->waits == wait) resume(*process);
  });
  void* saved = nullptr;
  leave_stack(&saved, scheduler_stack, scheduler_stack_size);
  ::swapcontext(&process->context, &scheduler_context);
  arrive_on_stack(saved, nullptr, nullptr);
}

void VirtualTime::wake(Process* process) {
  if (process != nullptr) after({}, [this, process] { resume(*process); });
}

void VirtualTime::freeze(Process* process, Time time) {
  if (process != nullptr) process->frozen_until = now_ + time;
}

void VirtualTime::kill(Process* process) {
  if (process != nullptr) process->is_killed = true;
  wake(process);
}

void VirtualTime::take_signals() {
  while (!current_->is_killed && now_ < current_->frozen_until) yield_for(current_->frozen_until - now_);
  if (current_->is_killed) throw Killed{};
}

bool VirtualTime::wait(const std::function<bool()>& condition, const Deadline& deadline) {
  for (;; yield_for(std::chrono::milliseconds(deadline.milliseconds_left()))) {
    take_signals();
    if (condition()) return true;
    if (deadline.passed()) return false;
  }
}

void VirtualTime::sleep(Time time) {
  for (const Time until = now_ + time;; yield_for(until - now_)) {
    take_signals();
    if (now_ >= until) return;
  }
}

}  // namespace presto::test
