#pragma once

#include <csignal>
#include <memory>
#include <thread>

namespace presto {

// A thread inside srun or slurmstepd. It takes none of their signals, and lets no exception end them.
template <typename Work>
std::thread background_thread(Work work) {
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const auto restore = [](sigset_t* mask) { ::pthread_sigmask(SIG_SETMASK, mask, nullptr); };
  const std::unique_ptr<sigset_t, decltype(restore)> restorer(&before);
  return std::thread([work] {
    try {
      work();
    } catch (...) {  // NOLINT(bugprone-empty-catch): out of memory, and whoever waits for it has a deadline
    }
  });
}

}  // namespace presto
