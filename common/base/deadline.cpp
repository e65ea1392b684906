#include "common/base/deadline.hpp"

#include <algorithm>
#include <atomic>

namespace presto {
namespace {

std::atomic<RunningClock::Source> clock_source = nullptr;
std::atomic<std::int64_t> last_read_nanoseconds = 0;  // of the source
std::atomic<std::int64_t> stopped_nanoseconds = 0;

std::int64_t read_clock_source() {
  const RunningClock::Source source = clock_source;
  return std::chrono::nanoseconds(
             (source != nullptr ? source() : std::chrono::steady_clock::now()).time_since_epoch())
      .count();
}

}  // namespace

std::chrono::steady_clock::time_point RunningClock::now() noexcept {
  const std::int64_t read = read_clock_source();
  last_read_nanoseconds = read;
  return std::chrono::steady_clock::time_point(std::chrono::nanoseconds(read - stopped_nanoseconds));
}

void RunningClock::note_resumed() noexcept {
  const std::int64_t read = read_clock_source();
  if (const std::int64_t before = last_read_nanoseconds.exchange(read); before != 0)
    stopped_nanoseconds += read - before;
}

std::chrono::nanoseconds RunningClock::time_stopped() noexcept {
  return std::chrono::nanoseconds(stopped_nanoseconds);
}

void RunningClock::use_source(Source source) noexcept {
  clock_source = source;
  last_read_nanoseconds = 0;
  stopped_nanoseconds = 0;
}

int Deadline::milliseconds_left() const {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(at_ - RunningClock::now()).count();
  return static_cast<int>(std::max<decltype(left)>(left, 0));
}

Deadline Deadline::within(std::chrono::milliseconds from_now) const {
  const Deadline other(from_now);
  return other.at_ < at_ ? other : *this;
}

}  // namespace presto
