#pragma once

#include <algorithm>
#include <chrono>

namespace presto {

// Holds some work to a share of one core, after a first allowance. On a slow machine that alone would leave a
// run with one sample, so a pause is never longer than a quarter of the run so far. What that costs beyond
// the share grows only with the logarithm of the run's length.
class CpuBudget {
 public:
  using Clock = std::chrono::steady_clock;

  explicit CpuBudget(double share) : share_(share) {}

  void charge(std::chrono::microseconds used, Clock::time_point now, Clock::duration run_so_far) {
    constexpr std::chrono::milliseconds allowance{300};
    free_at_ = std::max(free_at_, now - time_to_earn(allowance)) + time_to_earn(used);
    free_at_ = std::min(free_at_, now + run_so_far / 4);
  }
  Clock::time_point free_at() const { return free_at_; }

 private:
  Clock::duration time_to_earn(std::chrono::microseconds used) const {
    return std::chrono::duration_cast<Clock::duration>(used / share_);
  }

  double share_;
  Clock::time_point free_at_ = Clock::time_point::min();
};

}  // namespace presto
