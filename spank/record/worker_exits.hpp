// How each task of a node ended, which only slurmstepd learns. It is kept in memory that slurmstepd's forks
// share: hooks may each run in a process of their own, and the recorder may be killed with the workers.
#pragma once

#include <chrono>
#include <cstdint>

#include "common/record/node_record.hpp"

namespace presto {

class WorkerExits {
 public:
  explicit WorkerExits(int slots);  // for the life of the process

  // In a task.
  void note_start(int slot) const;

  // In slurmstepd, right after it has collected the task.
  void note_exit(int slot, int wait_status) const;

  // In the recorder, every second or so.
  void note_recorder_alive() const;

  // Whether the recorder lived until about the last exit.
  bool recorder_saw_the_end() const;

  // Enters how long the worker has run and, once it has ended, how.
  void complete(WorkerRecord& worker) const;

  // The CPU time that the slot's task had used before it became the worker.
  std::uint64_t cpu_ms_before(int slot) const;

 private:
  struct Entry;
  Entry* entries_;
  int slots_;
};

// RUSAGE_SELF, RUSAGE_THREAD or RUSAGE_CHILDREN.
std::uint64_t cpu_microseconds(int who);

}  // namespace presto
