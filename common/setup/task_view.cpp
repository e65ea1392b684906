#include "common/setup/task_view.hpp"

#include "common/model/own_addresses.hpp"
#include "common/placement/gpu_numbering.hpp"
#include "common/system/routes.hpp"

namespace presto {
namespace {

IdSet gpus_not_hidden(const Inventory& inventory, const TaskLimits& limits) {
  IdSet driven;
  IdSet usable;
  bool any_file = false;
  for (int gpu = 0; gpu < std::ssize(inventory.gpus); ++gpu) {
    const int minor = minor_of(inventory, gpu);
    if (minor < 0) continue;
    driven.insert(gpu);
    any_file = any_file || limits.gpu_files.contains(minor);
    if (limits.usable_gpu_files.contains(minor)) usable.insert(gpu);
  }
  // Until the first CUDA program has run, a node may have no device files at all.
  return any_file ? usable : driven;
}

}  // namespace

TaskView view_of_task(const TaskLimits& limits, const Inventory& inventory, const Environment& environment) {
  return {.bound_cpus = limits.bound_cpus,
          .allowed_cpus = limits.allowed_cpus,
          .allowed_memory_nodes = limits.allowed_memory_nodes,
          .memory_limit_bytes = static_cast<std::uint64_t>(limits.memory_limit_bytes),
          .gpus = match_task_gpus(inventory, gpus_not_hidden(inventory, limits), environment),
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
