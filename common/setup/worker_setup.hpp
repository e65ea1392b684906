// A worker's folder, config and variables. The agent and `presto-slots exec` share it.
#pragma once

#include <string>

#include "common/base/environment.hpp"
#include "common/model/request.hpp"
#include "common/model/site.hpp"
#include "common/model/worker.hpp"
#include "common/run_folder/worker_claim.hpp"

namespace presto {

struct WorkerSetup {
  Findings findings;
  Environment variables;  // to export
  WorkerClaim claim;      // of the folder that this set-up made
};

// Makes the worker's folder and renders its config. Faults come back as findings.
WorkerSetup set_up_worker(const Request& request, const Site& site, const Worker& worker,
                          const Environment& user);

// For a worker that does not start after all: takes its folder away, so that the run folder can be used
// again.
void undo_setup(const WorkerSetup& setup);

}  // namespace presto
