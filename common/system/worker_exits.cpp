#include "common/system/worker_exits.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>
#include <utility>

#include "common/base/deadline.hpp"

namespace presto {
namespace {

std::uint64_t largest_resident_bytes(int who) {
  rusage used{};
  ::getrusage(who, &used);
  return static_cast<std::uint64_t>(used.ru_maxrss) * 1024;
}

}  // namespace

struct WorkerExits::Entry {
  Deadline::Clock::time_point start;
  Deadline::Clock::time_point end;
  std::uint64_t cpu_us_before = 0;
  std::uint64_t cpu_us = 0;
  std::uint64_t peak_bytes_before = 0;
  std::uint64_t peak_bytes = 0;
  int wait_status = 0;
  std::atomic<pid_t> task;
  std::atomic<bool> has_arrived;
  std::atomic<bool> ended;
  std::atomic<bool> has_lost_log;
};

// One more entry holds the CPU time and the peak of all the children that slurmstepd had collected by the
// last exit.
Descriptor WorkerExits::make_memory(int slots) {
  const Entry collected{.cpu_us = cpu_microseconds(RUSAGE_CHILDREN),
                        .peak_bytes = largest_resident_bytes(RUSAGE_CHILDREN)};
  std::string bytes(static_cast<std::size_t>(slots) * sizeof(Entry), '\0');
  bytes.append(reinterpret_cast<const char*>(&collected), sizeof collected);
  Descriptor memory = memory_file("presto-exits", bytes);
  ::fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK);
  return memory;
}

WorkerExits::WorkerExits(int memory, int slots) : slots_(slots) {
  void* mapped = ::mmap(nullptr, (static_cast<std::size_t>(slots) + 1) * sizeof(Entry),
                        PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
  if (mapped == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  entries_ = static_cast<Entry*>(mapped);
}

void WorkerExits::note_fork(int slot, pid_t task) const {
  entries_[slot].task = task;
}

void WorkerExits::note_arrival(int slot) const {
  entries_[slot].has_arrived = true;
}

std::vector<pid_t> WorkerExits::awaited_tasks() const {
  std::vector<pid_t> tasks;
  for (int slot = 0; slot < slots_; ++slot) {
    if (!entries_[slot].has_arrived && !entries_[slot].ended) tasks.push_back(entries_[slot].task);
  }
  return tasks;
}

void WorkerExits::note_start(int slot) const {
  entries_[slot].start = Deadline::Clock::now();
  entries_[slot].cpu_us_before = cpu_microseconds(RUSAGE_SELF) + cpu_microseconds(RUSAGE_CHILDREN);
  entries_[slot].peak_bytes_before =
      std::max(largest_resident_bytes(RUSAGE_SELF), largest_resident_bytes(RUSAGE_CHILDREN));
}

// Under contain_spank the hook's process has no children, and the recorder's last sample stands.
bool WorkerExits::note_exit(int slot, int wait_status) const {
  Entry& entry = entries_[slot];
  std::uint64_t& collected = entries_[slots_].cpu_us;
  entry.cpu_us = std::max(cpu_microseconds(RUSAGE_CHILDREN), collected) - collected;
  collected += entry.cpu_us;
  // The kernel tells only the largest of all children. If that has risen, the peak is this task's, and it may
  // have come after the last sample. Twice the task's own size leaves no doubt that it is the worker's.
  const std::uint64_t peak = largest_resident_bytes(RUSAGE_CHILDREN);
  if (peak > std::exchange(entries_[slots_].peak_bytes, peak) && peak > 2 * entry.peak_bytes_before)
    entry.peak_bytes = peak;
  entry.end = Deadline::Clock::now();
  entry.wait_status = wait_status;
  entry.ended = true;
  return std::all_of(entries_, entries_ + slots_, [](const Entry& task) { return task.ended.load(); });
}

void WorkerExits::note_lost_log(int slot) const {
  entries_[slot].has_lost_log = true;
}

WorkerExit WorkerExits::of_slot(int slot) const {
  if (slot < 0 || slot >= slots_) return {};
  const Entry& entry = entries_[slot];
  const bool ended = entry.ended;
  WorkerExit known{.cpu_ms_before = entry.cpu_us_before / 1000, .has_lost_log = entry.has_lost_log};
  const auto ran = (ended ? entry.end : Deadline::Clock::now()) - entry.start;
  if (entry.start != Deadline::Clock::time_point{})
    known.run_ms = std::chrono::duration_cast<std::chrono::milliseconds>(ran).count();
  if (!ended) return known;
  known.wait_status = entry.wait_status;
  known.peak_bytes = entry.peak_bytes;
  known.cpu_ms = (std::max(entry.cpu_us, entry.cpu_us_before) - entry.cpu_us_before) / 1000;
  return known;
}

std::uint64_t cpu_microseconds(int who) {
  rusage used{};
  ::getrusage(who, &used);
  return static_cast<std::uint64_t>((used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000000 +
                                    used.ru_utime.tv_usec + used.ru_stime.tv_usec);
}

}  // namespace presto
