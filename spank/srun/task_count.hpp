// Turns --presto-workers=N into Slurm's counts of tasks and nodes.
#pragma once

#include <string>

#include "spank/srun/slurm_options.hpp"

namespace presto {

// The counts that srun inherits from its allocation are not those of the workers' step, and srun would cut
// the step's nodes down to them before any hook runs. So they are put aside as soon as it meets
// --presto-workers=N, and put back if it then meets --presto-workers=off.
void put_inherited_counts_aside(SlurmOptions& slurm);
void put_inherited_counts_back(SlurmOptions& slurm);

// Makes srun start `workers` tasks on each node, and returns the option that does so. Throws Refusal if the
// user's own options contradict it.
std::string set_tasks_of_step(SlurmOptions& slurm, int workers);

// The same for sbatch and salloc. Every step inherits their task count, also one that is freed of our
// options, so it is set only where it sizes the allocation.
void set_tasks_of_allocation(SlurmOptions& slurm, int workers, bool has_whole_nodes);

}  // namespace presto
