#include <algorithm>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/placement/balanced_matching.hpp"
#include "common/placement/gpu_spreading.hpp"
#include "common/placement/ignored_devices.hpp"
#include "common/placement/instance_types.hpp"
#include "common/placement/partial_plan.hpp"

namespace presto {
namespace {

// Where Slurm gave each task its own GPUs, a slot can only have one of its task's.
std::vector<int> pinned_gpus(const PartialPlan& partial, const IdSet& usable) {
  std::vector<std::vector<int>> choices;
  for (const TaskGpus& task : partial.grant.task_gpus) choices.push_back((task.granted & usable).ids());
  if (choices.size() == partial.plan.slots.size() &&
      std::count(choices.begin(), choices.end(), std::vector<int>{}) == 0) {
    std::vector<int> chosen = match_balanced(choices, static_cast<int>(partial.inventory.gpus.size()));
    IdSet distinct;
    for (const int gpu : chosen) distinct.insert(gpu);
    if (distinct.size() == chosen.size()) return chosen;
  }
  throw Refusal(
      make_finding(Code::gpus_too_few, "Slurm's GPU binding leaves a worker without a GPU of its own",
                   "Use --gpus-per-node in place of --gpus-per-task, --ntasks-per-gpu or --gpu-bind."));
}

void refuse_unmatched_gpus(const Grant& grant) {
  for (const TaskGpus& task : grant.task_gpus) {
    if (task.unmatched.empty()) continue;
    throw Refusal(make_finding(
        Code::gpu_unknown, text("{} does not match the NVIDIA GPUs that can be opened here", task.unmatched),
        "Workers need whole GPUs, not MIG instances. Compare nvidia-smi -L with gres.conf, or start CPU "
        "workers with --presto-gpus=off."));
  }
}

std::string cuda_id_of(const PartialPlan& partial, int gpu, int slot) {
  if (const std::string& uuid = partial.inventory.gpus[gpu].uuid; !uuid.empty()) return uuid;
  const std::vector<TaskGpus>& tasks = partial.grant.task_gpus;
  if (tasks.empty()) return std::to_string(gpu);
  const IdSet& visible = tasks[tasks.size() == 1 ? 0 : slot].visible;
  return std::to_string(std::lower_bound(visible.begin(), visible.end(), gpu) - visible.begin());
}

}  // namespace

IdSet usable_gpus(const Inventory& inventory, const Grant& grant, const Site& site) {
  IdSet usable;
  for (int index = 0; index < std::ssize(inventory.gpus); ++index) {
    const Gpu& gpu = inventory.gpus[index];
    const bool granted = std::count(grant.gpus.begin(), grant.gpus.end(), gpu.pci) > 0;
    if (granted && !site_ignores(site, {gpu.pci, gpu.uuid})) usable.insert(index);
  }
  return usable;
}

void choose_gpus(PartialPlan& partial) {
  if (!partial.request.gpus || partial.inventory.gpus.empty()) return;
  refuse_unmatched_gpus(partial.grant);
  const IdSet usable = usable_gpus(partial.inventory, partial.grant, partial.site);
  if (usable.empty()) {
    partial.plan.findings += make_finding(
        Code::gpus_not_granted,
        text("the workers run on CPUs: none of the node's {} is theirs to use",
             counted(partial.inventory.gpus.size(), "GPU")),
        "For GPU workers, ask Slurm for GPUs with --gpus-per-node. --presto-gpus=off silences this.");
    return;
  }
  if (usable.size() < partial.plan.slots.size()) {
    throw Refusal(make_finding(
        Code::gpus_too_few,
        text("{} workers need a GPU each, and there {} only {} to use", partial.plan.slots.size(),
             usable.size() == 1 ? "is" : "are", counted(usable.size(), "GPU")),
        text("Start at most {}, ask Slurm for more GPUs with --gpus-per-node, or start CPU workers with "
             "--presto-gpus=off.",
             counted(usable.size(), "worker"))));
  }
  const std::vector<int> chosen =
      partial.grant.task_gpus.size() > 1 ? pinned_gpus(partial, usable) : spread_gpus(partial, usable);
  for (Slot& slot : partial.plan.slots) {
    const int gpu = chosen[slot.index];
    partial.gpus.push_back(&partial.inventory.gpus[gpu]);
    slot.gpu = SlotGpu{partial.inventory.gpus[gpu].pci, cuda_id_of(partial, gpu, slot.index)};
    slot.nvlink = !lacks_nvlink(partial.inventory.instance_type);
  }
}

}  // namespace presto
