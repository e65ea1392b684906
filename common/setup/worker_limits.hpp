// Whether a node's limits leave room for its workers. The probe judges locked memory.
#pragma once

#include <cstdint>
#include <limits>

#include "common/base/environment.hpp"
#include "common/model/plan.hpp"
#include "common/model/request.hpp"
#include "common/model/site.hpp"

namespace presto {

inline constexpr std::uint64_t no_limit = std::numeric_limits<std::uint64_t>::max();

struct WorkerLimits {
  std::uint64_t open_files = no_limit;
  std::uint64_t threads = no_limit;  // of all the user's processes
  std::uint64_t address_space_bytes = no_limit;
  std::uint64_t file_bytes = no_limit;
  std::uint64_t cpu_seconds = no_limit;
  std::uint64_t free_segments = no_limit;  // of System V shared memory, on the whole node
  std::uint64_t free_segment_bytes = no_limit;
  std::uint64_t largest_segment_bytes = no_limit;
};

// This process's. Call it before a probe takes its own segments.
WorkerLimits observe_worker_limits();

// `plan` has the node's workers, and `all_workers` counts those of the step.
Findings judge_limits(const WorkerLimits& limits, const Request& request, const Plan& plan, const Site& site,
                      const Environment& user, std::int64_t all_workers);

// Velox's default allocator begins by mapping the worker's memory once for each of nine sizes.
bool fits_mmap_allocator(const WorkerLimits& limits, const Slot& slot);

}  // namespace presto
