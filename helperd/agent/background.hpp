#pragma once

#include <future>
#include <thread>

#include "common/base/deadline.hpp"

namespace presto {

// For work in a file system, which may hang where no signal frees it. The agent leaves by _exit(), so it does
// not wait for such a thread, and destroys nothing that the thread uses.
template <typename Work>
auto in_background(Work work) {
  std::packaged_task<decltype(work())()> task(std::move(work));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  return result;
}

template <typename Result>
bool ends_by(const std::future<Result>& result, const Deadline& deadline) {
  const auto nap = [&] {
    return std::chrono::milliseconds(std::min(deadline.milliseconds_left(), longest_sleep_milliseconds));
  };
  while (result.wait_for(nap()) != std::future_status::ready) {
    if (deadline.passed()) return false;
  }
  return true;
}

}  // namespace presto
