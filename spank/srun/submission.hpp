// The plugin inside srun, sbatch and salloc.
#pragma once

#include <string>
#include <vector>

#include "spank/slurm_api.hpp"

namespace presto {

// In srun, each time that it meets --presto-workers, which is before it checks its own options.
void note_workers_option(bool is_off);

// Judges our options and turns them into Slurm's. Called once for each heterogeneous component. Throws
// Refusal.
void prepare_submission(const std::vector<std::string>& plugin_arguments);

// In srun, just before it launches the tasks.
void note_step_granted(spank_t spank);

}  // namespace presto
