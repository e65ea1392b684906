#include "common/system/binding.hpp"

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>
#include <limits>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/files.hpp"

namespace presto {
namespace {

// The most that a kernel can be built for.
constexpr int max_kernel_cpus = 8192;
constexpr int max_kernel_numa_nodes = 1024;

constexpr int mask_word_bits = std::numeric_limits<unsigned long>::digits;
using KernelMask = std::array<unsigned long, max_kernel_cpus / mask_word_bits>;

KernelMask mask_of(const IdSet& ids) {
  KernelMask mask{};
  for (const int id : ids) {
    if (id < max_kernel_cpus) mask.at(id / mask_word_bits) |= 1UL << (id % mask_word_bits);
  }
  return mask;
}

IdSet ids_of_mask(const KernelMask& mask) {
  IdSet ids;
  for (int word = 0; word < std::ssize(mask); ++word) {
    for (unsigned long rest = mask.at(word); rest != 0; rest &= rest - 1)
      ids.insert(word * mask_word_bits + std::countr_zero(rest));
  }
  return ids;
}

bool set_affinity(const KernelMask& mask) {
  return ::syscall(SYS_sched_setaffinity, 0, sizeof mask, mask.data()) == 0;
}

IdSet present_affinity() {
  KernelMask mask{};
  if (::syscall(SYS_sched_getaffinity, 0, sizeof mask, mask.data()) >= 0) return ids_of_mask(mask);
  throw Refusal(make_finding(Code::grant_unknown, "cannot read the CPU affinity: " + describe_errno(errno),
                             "Allow sched_getaffinity in this container or service."));
}

// The kernel trims a request for every CPU to the cpuset, wherever and however cgroups are mounted.
IdSet widest_affinity(const IdSet& present) {
  KernelMask all;
  all.fill(~0UL);
  if (!set_affinity(all)) return present;
  IdSet widest = present_affinity();
  set_affinity(mask_of(present));
  return widest;
}

IdSet memory_nodes_of_cpuset() {
  constexpr std::string_view key = "Mems_allowed_list:";
  for (const std::string& line : split(read_attribute("/proc/self/status"), '\n')) {
    if (line.starts_with(key)) return IdSet::parse(line.substr(key.size())).value_or(IdSet{});
  }
  return {};
}

// The tightest limit of the caller's cgroup and those above it, under cgroup v2 or v1.
std::int64_t cgroup_memory_limit() {
  constexpr std::int64_t unlimited = std::int64_t{1} << 60U;  // v1 has no word for it, only a huge number
  std::int64_t limit = unlimited;
  for (const std::string& line : split(read_attribute("/proc/self/cgroup"), '\n')) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() < 3 || (!fields[1].empty() && fields[1] != "memory")) continue;
    const char* file = fields[1].empty() ? "memory.max" : "memory.limit_in_bytes";
    for (std::string group = line.substr(fields[0].size() + fields[1].size() + 2) + '/';
         group.find('/') != std::string::npos;) {
      group.erase(group.rfind('/'));
      const auto value = read_integer_attribute(text("/sys/fs/cgroup/{}{}/{}", fields[1], group, file));
      limit = std::min(limit, value.value_or(unlimited));
    }
  }
  return limit == unlimited ? 0 : limit;
}

// Each of these returns what went wrong, or nothing.
std::string bind_cpus(const IdSet& cpus) {
  if (!set_affinity(mask_of(cpus))) return describe_errno(errno);
  const IdSet given = present_affinity();
  return given == cpus ? "" : "the kernel gave only " + given.str();
}

std::string bind_memory(const IdSet& nodes, const IdSet& allowed) {
  KernelMask mask = mask_of(nodes);
  int policy = MPOL_DEFAULT;
  if (::syscall(SYS_set_mempolicy, MPOL_BIND, mask.data(), max_kernel_numa_nodes + 1) == 0 &&
      ::syscall(SYS_get_mempolicy, &policy, mask.data(), max_kernel_numa_nodes + 1, nullptr, 0) == 0) {
    const IdSet given = policy == MPOL_BIND ? ids_of_mask(mask) : IdSet{};
    return given == nodes ? "" : "the kernel gave only " + given.str();
  }
  // A kernel without NUMA and a container's seccomp filter have no policies. None is needed where the
  // process can reach no other memory.
  const bool no_policies = errno == ENOSYS || errno == EPERM;
  return no_policies && nodes.includes(allowed) ? "" : describe_errno(errno);
}

}  // namespace

TaskLimits observe_limits() {
  const IdSet affinity = present_affinity();
  TaskLimits limits{.bound_cpus = affinity,
                    .allowed_cpus = widest_affinity(affinity),
                    .allowed_memory_nodes = memory_nodes_of_cpuset(),
                    .memory_limit_bytes = cgroup_memory_limit()};
  // access() asks the device cgroup just as open() does, but does not wake the GPU, which can take seconds.
  constexpr std::string_view stem = "nvidia";
  for (const std::string& name : list_folder("/dev")) {
    const auto minor = name.starts_with(stem) ? parse_integer(name.substr(stem.size())) : std::nullopt;
    if (!minor || *minor < 0 || *minor > IdSet::max_id) continue;
    limits.gpu_files.insert(static_cast<int>(*minor));
    if (::access(("/dev/" + name).c_str(), R_OK) == 0)
      limits.usable_gpu_files.insert(static_cast<int>(*minor));
  }
  return limits;
}

Findings bind_to(int slot, const IdSet& cpus, const IdSet& numa_nodes, const IdSet& allowed_memory_nodes) {
  Findings findings;
  const auto check = [&](std::string_view what, const IdSet& ids, const std::string& fault) {
    if (fault.empty()) return;
    findings +=
        make_finding(Code::binding_failed, text("cannot bind to {} {}: {}", what, ids.str(), fault),
                     "See whether a cpuset or, in a container, a seccomp filter (memory policies need "
                     "CAP_SYS_NICE there) forbids it. To run unbound, use --presto-bind=off.")
            .for_slot(slot);
  };
  check("CPUs", cpus, bind_cpus(cpus));
  check("the memory of NUMA nodes", numa_nodes, bind_memory(numa_nodes, allowed_memory_nodes));
  return findings;
}

}  // namespace presto
