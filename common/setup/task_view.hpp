// What the kernel lets the calling process use.
#pragma once

#include "common/placement/grant.hpp"

namespace presto {

// Looks at the calling process, whose Slurm and CUDA variables are in `environment`.
TaskView observe_task(const Inventory& inventory, const Environment& environment);

// The address that this node has toward the host that srun runs on. Empty outside a step, and where the
// route tells no more than the default route does. It looks up no name, so a forked task may call it.
NodeAddress address_toward_srun(const Inventory& inventory, const Environment& environment);

}  // namespace presto
