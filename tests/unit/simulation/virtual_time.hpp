// Many processes on one thread and a clock that moves only when all of them wait. While a VirtualTime lives,
// every Deadline goes by it.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "common/base/deadline.hpp"

namespace presto::test {

using Time = std::chrono::microseconds;
inline constexpr Time for_ever = std::chrono::hours(1000);

class VirtualTime {
 public:
  struct Process;

  VirtualTime();
  VirtualTime(const VirtualTime&) = delete;
  VirtualTime& operator=(const VirtualTime&) = delete;
  ~VirtualTime();

  Time now() const { return now_; }
  void after(Time delay, std::function<void()> event);

  // Until nothing is left to happen before `limit`. Returns how many processes have neither ended nor hang.
  // Those that are left are killed.
  int run(Time limit);

  Process* spawn(std::function<void()> work);
  void wake(Process* process);  // lets it look at its condition again; may be null, as in the next two
  void freeze(Process* process, Time time);
  void kill(Process* process);  // its next wait throws, and every later one

  // All processes are stopped for this long and then get SIGCONT.
  static void suspend_all(Time time);

  // Runs `work` on a clock that no suspension has stopped.
  static void never_suspended(const std::function<void()>& work);

  // For the process that runs.
  bool wait(const std::function<bool()>& condition, const Deadline& deadline);
  void sleep(Time time);
  void take_signals();

 private:
  void resume(Process& process);
  void yield_for(Time time);
  static void run_current_process();

  Time now_{0};
  std::multimap<Time, std::function<void()>> events_;
  std::vector<std::unique_ptr<Process>> processes_;
  Process* current_ = nullptr;
};

}  // namespace presto::test
