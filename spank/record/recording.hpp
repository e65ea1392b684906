// --presto-record, as Slurm's hooks see it. Without the option these do nothing.
#pragma once

#include "common/setup/worker_setup.hpp"
#include "spank/node/step.hpp"
#include "spank/record/recorder.hpp"

namespace presto {

// In slurmstepd, before it forks the tasks. A fault goes into the step's findings.
void start_recording(spank_t spank, Step& step);

// In a task, once all its other variables are set.
void record_this_worker(spank_t spank, const Request& request, const Worker& worker,
                        const WorkerSetup& setup);

// Null if the step is not recorded.
const Recorder* step_recorder();

}  // namespace presto
