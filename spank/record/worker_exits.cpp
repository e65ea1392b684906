#include "spank/record/worker_exits.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <memory>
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
  std::atomic<bool> ended;
};

// One more entry holds the CPU time and the peak of all the children that slurmstepd had collected by the
// last exit. Its `end` is the recorder's last sign of life.
WorkerExits::WorkerExits(int slots) : slots_(slots) {
  const std::size_t count = static_cast<std::size_t>(slots) + 1;
  void* memory =
      ::mmap(nullptr, count * sizeof(Entry), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  entries_ = static_cast<Entry*>(memory);
  std::uninitialized_value_construct_n(entries_, count);
  entries_[slots_].cpu_us = cpu_microseconds(RUSAGE_CHILDREN);
  entries_[slots_].peak_bytes = largest_resident_bytes(RUSAGE_CHILDREN);
}

void WorkerExits::note_start(int slot) const {
  entries_[slot].start = Deadline::Clock::now();
  entries_[slot].cpu_us_before = cpu_microseconds(RUSAGE_SELF) + cpu_microseconds(RUSAGE_CHILDREN);
  entries_[slot].peak_bytes_before =
      std::max(largest_resident_bytes(RUSAGE_SELF), largest_resident_bytes(RUSAGE_CHILDREN));
}

// Under contain_spank the hook's process has no children, and the recorder's last sample stands.
void WorkerExits::note_exit(int slot, int wait_status) const {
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
}

void WorkerExits::note_recorder_alive() const {
  entries_[slots_].end = Deadline::Clock::now();
}

bool WorkerExits::recorder_saw_the_end() const {
  constexpr std::chrono::seconds leeway{3};
  return std::all_of(entries_, entries_ + slots_,
                     [&](const Entry& task) { return task.end <= entries_[slots_].end + leeway; });
}

void WorkerExits::complete(WorkerRecord& worker) const {
  if (worker.slot < 0 || worker.slot >= slots_) return;
  const Entry& entry = entries_[worker.slot];
  const bool ended = entry.ended;
  const auto ran = (ended ? entry.end : Deadline::Clock::now()) - entry.start;
  worker.run_ms = std::chrono::duration_cast<std::chrono::milliseconds>(ran).count();
  if (!ended) return;
  worker.wait_status = entry.wait_status;
  if (entry.peak_bytes > worker.peak_memory_bytes.value_or(0)) worker.peak_memory_bytes = entry.peak_bytes;
  if (entry.cpu_us <= entry.cpu_us_before) return;
  worker.cpu_ms = std::max(worker.cpu_ms.value_or(0), (entry.cpu_us - entry.cpu_us_before) / 1000);
}

std::uint64_t WorkerExits::cpu_ms_before(int slot) const {
  return entries_[slot].cpu_us_before / 1000;
}

std::uint64_t cpu_microseconds(int who) {
  rusage used{};
  ::getrusage(who, &used);
  return static_cast<std::uint64_t>((used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000000 +
                                    used.ru_utime.tv_usec + used.ru_stime.tv_usec);
}

}  // namespace presto
