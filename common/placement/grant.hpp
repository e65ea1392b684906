// What Slurm, or the cgroup that we run in, lets the workers of one node use.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/environment.hpp"
#include "common/base/id_set.hpp"
#include "common/base/json_fwd.hpp"
#include "common/model/finding.hpp"
#include "common/model/inventory.hpp"

namespace presto {

// The GPUs of one task, by their place in Inventory.gpus.
struct TaskGpus {
  IdSet granted;
  IdSet visible;          // what CUDA numbers from 0: those that no device cgroup hides
  std::string unmatched;  // a variable, as NAME=VALUE, that names GPUs which the inventory lacks

  friend bool operator==(const TaskGpus&, const TaskGpus&) = default;
};

struct Grant {
  IdSet cpus;
  IdSet memory_nodes;
  std::uint64_t memory_limit_bytes = 0;  // for all slots together; 0: none
  std::vector<std::string> gpus;         // PCI addresses, ascending
  // One entry for all slots, or one per slot where Slurm gave each task its own GPUs. None: all are visible.
  std::vector<TaskGpus> task_gpus;
  std::vector<IdSet> bound_cpus;  // as Slurm bound the tasks: one entry for all slots, or one per slot
  std::vector<int> http_ports;    // leased, one per slot; none where no daemon was asked
  NodeAddress toward_srun;        // this node's, on the way to srun's host; empty if that tells nothing
};

// What one task sees of its own limits, before we bind it.
struct TaskView {
  IdSet bound_cpus;    // its affinity, as Slurm left it
  IdSet allowed_cpus;  // its cpuset
  IdSet allowed_memory_nodes;
  std::uint64_t memory_limit_bytes = 0;  // of its cgroup; 0: none
  TaskGpus gpus;
  NodeAddress toward_srun;  // as in Grant
};

// What Slurm says that the step has on this node. All empty outside Slurm.
struct StepResources {
  std::string core_list;           // S_STEP_ALLOC_CORES: Slurm's own core numbers
  std::uint64_t memory_bytes = 0;  // S_STEP_ALLOC_MEM
  // The step's own --mem and --mem-per-cpu in MiB. Slurm's variables tell only the job's.
  std::int64_t asked_per_node = 0;
  std::int64_t asked_per_cpu = 0;
};

// From the views of all local tasks in slot order, or from a single view for all slots. No I/O.
// `environment` is that of any one task. Throws Refusal where the grant cannot be told.
Grant derive_grant(const Inventory& inventory, const StepResources& step, const std::vector<TaskView>& tasks,
                   const Environment& environment);

// Warns where Slurm's default of a CPU for each task leaves the workers a sliver of a large node.
Findings check_grant_size(const Inventory& inventory, const Grant& grant, int workers,
                          const Environment& environment);

Grant whole_node(const Inventory& inventory);

void to_json(Json& json, const TaskView& view);
void from_json(const Json& json, TaskView& view);

}  // namespace presto
