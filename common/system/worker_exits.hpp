// How each task of a node ended, which only slurmstepd learns. It is kept in memory that slurmstepd shares
// with its tasks until their exec, and with the agents outside the tasks.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "common/system/descriptor.hpp"

namespace presto {

struct WorkerExit {
  std::uint64_t run_ms = 0;  // until now, if it still runs
  std::optional<int> wait_status;
  std::uint64_t cpu_ms_before = 0;  // that the task had used before it became the worker
  std::uint64_t cpu_ms = 0;         // this and the peak are 0 where they are not known
  std::uint64_t peak_bytes = 0;
  bool has_lost_log = false;
};

class WorkerExits {
 public:
  static Descriptor make_memory(int slots);  // in slurmstepd
  WorkerExits(int memory, int slots);        // for the life of the process

  // In a task: when it reaches the plugin, and when it becomes the worker.
  void note_arrival(int slot) const;
  void note_start(int slot) const;

  // In slurmstepd. The first is for right after it has collected the task, and is true for the last.
  bool note_exit(int slot, int wait_status) const;
  void note_fork(int slot, pid_t task) const;
  void note_lost_log(int slot) const;

  WorkerExit of_slot(int slot) const;

  // Those that have neither reached the plugin nor ended; 0 for one that is not forked yet.
  std::vector<pid_t> awaited_tasks() const;

 private:
  struct Entry;
  Entry* entries_;
  int slots_;
};

// RUSAGE_SELF, RUSAGE_THREAD or RUSAGE_CHILDREN.
std::uint64_t cpu_microseconds(int who);

}  // namespace presto
