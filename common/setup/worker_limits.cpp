#include "common/setup/worker_limits.hpp"

#include <sys/resource.h>
#include <sys/shm.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/limits.hpp"
#include "common/worker/worker_environment.hpp"

namespace presto {
namespace {

constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20U;

Finding limit_too_low(const std::string& message, const char* name, Severity severity = Severity::warning) {
  return make_finding(
      Code::limit_low, severity, message,
      text("Leave it out of srun --propagate, or ask the admin to raise Limit{} for slurmd{}.", name,
           std::string_view(name) == "AS" ? " and to set VSizeFactor=0 in slurm.conf" : ""));
}

Findings judge_process_limits(const WorkerLimits& limits, Engine engine, const std::vector<Slot>& slots,
                              std::uint64_t all_workers) {
  constexpr std::uint64_t least_files_of_java = 4096;  // its server checks that itself
  Findings findings;
  // An HTTP and a UCX connection each way for each peer, and as many again for files.
  if (const std::uint64_t files = std::max<std::uint64_t>(8192, 8 * all_workers); limits.open_files < files) {
    findings += limit_too_low(
        text("a worker may have {} open files, and needs about {}", limits.open_files, files), "NOFILE",
        error_unless(engine != Engine::java || limits.open_files >= least_files_of_java));
  }
  std::uint64_t threads = 0;
  std::uint64_t memory = 0;
  for (const Slot& slot : slots) {
    threads += 128 + 8 * slot.cpus.size();
    memory = std::max(memory, slot.memory_bytes);
  }
  if (limits.threads < threads) {
    findings += limit_too_low(text("you may have {} processes and threads, and these workers need about {}",
                                   limits.threads, threads),
                              "NPROC");
  }
  const bool has_gpu = slots.front().gpu.has_value();
  if (limits.address_space_bytes < (has_gpu ? no_limit : 2 * memory + 4096 * mebibyte)) {
    findings +=
        limit_too_low(text("a worker's address space is limited to {} MB, and {} far more than it uses",
                           limits.address_space_bytes / mebibyte, has_gpu ? "CUDA maps" : "a server maps"),
                      "AS");
  }
  if (limits.file_bytes < memory) {
    findings += limit_too_low(
        text("a worker is killed when a file that it writes reaches {} MB", limits.file_bytes / mebibyte),
        "FSIZE");
  }
  if (limits.cpu_seconds != no_limit)
    findings += limit_too_low(text("a worker is killed after {} s of CPU time", limits.cpu_seconds), "CPU");
  return findings;
}

bool admits_sysv(const std::string& transports) {
  const bool excludes = transports.starts_with('^');
  const bool is_named =
      std::ranges::any_of(split(transports.substr(excludes ? 1 : 0), ','), [](const auto& name) {
        return name == "sysv" || name == "sm" || name == "shm" || name == "mm" || name == "all";
      });
  return transports.empty() || is_named != excludes;
}

// UCX takes a queue and a pool of buffers as it starts, and another pool whenever those run out. That happens
// in the first exchange, and without room it then fails or hangs.
Findings judge_shared_memory(const WorkerLimits& limits, std::uint64_t workers) {
  constexpr std::uint64_t segments_to_exchange = 4;
  constexpr std::uint64_t segments_under_load = 16;
  constexpr std::uint64_t pool_bytes = 4 * mebibyte;
  const auto has_room_for = [&](std::uint64_t segments) {
    return limits.free_segments >= workers * segments && limits.largest_segment_bytes >= pool_bytes &&
           limits.free_segment_bytes >= workers * (segments - 1) * pool_bytes;
  };
  if (has_room_for(segments_under_load)) return {};
  const bool lacks_segments = limits.free_segments < workers * segments_under_load;
  return {make_finding(
      Code::shared_memory_low, error_unless(has_room_for(segments_to_exchange)),
      text("System V shared memory has room for {}, too little for {}",
           lacks_segments
               ? counted(limits.free_segments, "more segment")
               : text("{} MB", std::min(limits.free_segment_bytes, limits.largest_segment_bytes) / mebibyte),
           counted(workers, "worker")),
      "Remove what killed jobs have left (ipcs -m, ipcrm), or ask the admin to raise kernel.shmmni, shmall "
      "and "
      "shmmax. To do without it, export a UCX_TLS that lacks sysv.")};
}

}  // namespace

WorkerLimits observe_worker_limits() {
  WorkerLimits limits{.open_files = soft_limit(RLIMIT_NOFILE),
                      .threads = soft_limit(RLIMIT_NPROC),
                      .address_space_bytes = std::min(soft_limit(RLIMIT_AS), soft_limit(RLIMIT_DATA)),
                      .file_bytes = soft_limit(RLIMIT_FSIZE),
                      .cpu_seconds = soft_limit(RLIMIT_CPU)};
  shminfo most{};
  shm_info used{};
  if (::shmctl(0, IPC_INFO, reinterpret_cast<shmid_ds*>(&most)) < 0 ||
      ::shmctl(0, SHM_INFO, reinterpret_cast<shmid_ds*>(&used)) < 0)
    return limits;
  const auto left = [](std::uint64_t all, std::uint64_t taken) { return all - std::min(all, taken); };
  const auto page = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  limits.free_segments = left(most.shmmni, static_cast<std::uint64_t>(used.used_ids));
  limits.free_segment_bytes = std::min(left(most.shmall, used.shm_tot), no_limit / page) * page;
  limits.largest_segment_bytes = most.shmmax;
  return limits;
}

Findings judge_limits(const WorkerLimits& limits, const Request& request, const Plan& plan, const Site& site,
                      const Environment& user, std::int64_t all_workers) {
  if (request.verify == Verify::off || plan.slots.empty()) return {};
  Findings findings =
      judge_process_limits(limits, request.engine, plan.slots, static_cast<std::uint64_t>(all_workers));
  if (plan.fabric != Fabric::off &&
      admits_sysv(value_of(slot_environment(plan.fabric, plan.slots[0], site, user), "UCX_TLS")))
    findings += judge_shared_memory(limits, plan.slots.size());
  return findings;
}

bool fits_mmap_allocator(const WorkerLimits& limits, const Slot& slot) {
  return limits.address_space_bytes / 10 >= slot.memory_bytes;
}

}  // namespace presto
