#include "common/setup/task_view.hpp"

#include <unistd.h>

#include <cerrno>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"
#include "common/model/own_addresses.hpp"
#include "common/placement/gpu_numbering.hpp"
#include "common/setup/affinity.hpp"
#include "common/system/files.hpp"
#include "common/system/routes.hpp"

namespace presto {
namespace {

IdSet present_affinity() {
  if (const std::optional<IdSet> cpus = get_affinity()) return *cpus;
  throw Refusal(make_finding(Code::grant_unknown, "cannot read the CPU affinity: " + describe_errno(errno),
                             "Allow sched_getaffinity in this container or service."));
}

// The kernel trims a request for every CPU to the cpuset, wherever and however cgroups are mounted.
IdSet widest_affinity(const IdSet& present) {
  if (!allow_every_cpu()) return present;
  IdSet widest = present_affinity();
  set_affinity(present);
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
std::uint64_t cgroup_memory_limit() {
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
  return limit == unlimited ? 0 : static_cast<std::uint64_t>(limit);
}

// access() asks the device cgroup just as open() does, but does not wake the GPU, which can take seconds.
IdSet gpus_not_hidden(const Inventory& inventory) {
  IdSet driven;
  IdSet accessible;
  bool any_file = false;
  for (int gpu = 0; gpu < std::ssize(inventory.gpus); ++gpu) {
    const int minor = minor_of(inventory, gpu);
    if (minor < 0) continue;
    driven.insert(gpu);
    const bool allowed = ::access(text("/dev/nvidia{}", minor).c_str(), R_OK) == 0;
    any_file = any_file || allowed || errno != ENOENT;
    if (allowed) accessible.insert(gpu);
  }
  // Until the first CUDA program has run, a node may have no device files at all.
  return any_file ? accessible : driven;
}

}  // namespace

TaskView observe_task(const Inventory& inventory, const Environment& environment) {
  const IdSet affinity = present_affinity();
  return {.bound_cpus = affinity,
          .allowed_cpus = widest_affinity(affinity),
          .allowed_memory_nodes = memory_nodes_of_cpuset(),
          .memory_limit_bytes = cgroup_memory_limit(),
          .gpus = match_task_gpus(inventory, gpus_not_hidden(inventory), environment),
          .toward_srun = address_toward_srun(inventory, environment)};
}

NodeAddress address_toward_srun(const Inventory& inventory, const Environment& environment) {
  if (inventory.node_address.is_from_slurm) return {};
  // slurmd sets the first from the launch request. The second can be a name, which has no route.
  for (const char* variable : {"SLURM_LAUNCH_NODE_IPADDR", "SLURM_SRUN_COMM_HOST"}) {
    const std::string host = value_of(environment, variable);
    const std::optional<Route> route = host.empty() ? std::nullopt : route_to(host);
    if (const auto own = route ? address_toward(inventory, host, *route) : std::nullopt) return *own;
  }
  return {};
}

}  // namespace presto
