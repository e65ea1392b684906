// What a task may use of the node's inventory.
#pragma once

#include "common/placement/grant.hpp"
#include "common/system/binding.hpp"

namespace presto {

// `environment` has the task's Slurm and CUDA variables.
TaskView view_of_task(const TaskLimits& limits, const Inventory& inventory, const Environment& environment);

// The address that this node has toward the host that srun runs on. Empty outside a step, and where the
// route tells no more than the default route does. It looks up no name.
NodeAddress address_toward_srun(const Inventory& inventory, const Environment& environment);

}  // namespace presto
