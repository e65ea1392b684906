// A worker's folder in the run folder. A hidden file in it tells which step made it, and is locked until the
// worker's exec. So a later step can tell a folder that is in use from one that it may move to `earlier/`:
// that of an earlier try of a requeued job, or of a step that was killed before any worker started.
#pragma once

#include <memory>
#include <string>

#include "common/base/environment.hpp"
#include "common/system/descriptor.hpp"

namespace presto {

struct WorkerClaim {
  std::string folder;  // empty: nothing is claimed
  std::shared_ptr<Descriptor> lock;
};

// Makes `run_folder`/worker-ID, which only its owner can enter, for the step that Slurm's variables in
// `environment` name. Throws Refusal if another step uses the run folder or has run in it.
WorkerClaim claim_worker_folder(const std::string& run_folder, int worker_id, int worker_count,
                                const Environment& environment);

// For a worker that starts without a step.json, which otherwise shows that it has run.
void mark_worker_started(const WorkerClaim& claim);

// Removes the folder of a worker that does not start after all.
void give_up_claim(const WorkerClaim& claim);

// Whether the run folder still holds what this job wrote before it was requeued.
bool holds_earlier_try(const std::string& run_folder, const Environment& environment);

}  // namespace presto
