// A task between Slurm's fork and its exec, as the user. It tells the node's leader what it was granted, and
// then binds itself and exports what the leader says.
#pragma once

#include "spank/root/step.hpp"

namespace presto {

// Returns only if the worker may start. Otherwise it ends the process.
void start_worker(spank_t spank, const Step& step);

// Ends a task of a step that slurmstepd could not prepare. `why` may be null.
[[noreturn]] void refuse_task(spank_t spank, const Findings* why);

}  // namespace presto
