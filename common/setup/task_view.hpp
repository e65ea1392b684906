// What the kernel lets the calling process use.
#pragma once

#include "common/placement/grant.hpp"

namespace presto {

// Looks at the calling process, whose Slurm and CUDA variables are in `environment`.
TaskView observe_task(const Inventory& inventory, const Environment& environment);

}  // namespace presto
