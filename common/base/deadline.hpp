#pragma once

#include <chrono>

namespace presto {

// A steady clock that stands still while the process is stopped, as it is while Slurm suspends a step.
class RunningClock {
 public:
  using Source = std::chrono::steady_clock::time_point (*)();

  static std::chrono::steady_clock::time_point now() noexcept;

  // For a handler of SIGCONT. All time since the clock was last read is taken for stopped.
  static void note_resumed() noexcept;
  static std::chrono::nanoseconds time_stopped() noexcept;

  // For a simulation: takes the time from `source`, or with null from the system again.
  static void use_source(Source source) noexcept;
};

// A wait reads the clock this often, so that a suspension takes little more than its own time off a deadline.
inline constexpr int longest_sleep_milliseconds = 250;

// The moment at which a wait gives up.
class Deadline {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Deadline(std::chrono::milliseconds from_now)
      : allowed_(from_now), at_(RunningClock::now() + from_now) {}

  Clock::time_point at() const { return at_; }
  bool passed() const { return RunningClock::now() >= at_; }
  double allowed_seconds() const { return std::chrono::duration<double>(allowed_).count(); }

  // Rounded up and never negative, as poll() wants it.
  int milliseconds_left() const;

  // This deadline, or one that is `from_now` away if that is sooner.
  Deadline within(std::chrono::milliseconds from_now) const;

 private:
  std::chrono::milliseconds allowed_;
  Clock::time_point at_;
};

}  // namespace presto
