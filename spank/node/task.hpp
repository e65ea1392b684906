// A task between Slurm's fork and its exec, as the user. It does as the node's leader says.
#pragma once

#include "common/setup/worker_setup.hpp"
#include "spank/node/step.hpp"

namespace presto {

struct Task {
  const Step& step;
  int slot = 0;
  std::string node;
  std::vector<std::string> commands;  // the workers' argv[0]: one, or under --multi-prog one for each slot
  Environment environment;            // the user's, with Slurm's variables and an image's
  TaskView view;
  WorkerSetup setup;

  Worker worker(Fabric fabric, const Slot& placed) const;
  int pmi_socket() const;  // -1 under another --mpi
};

// Returns only if the worker may start, bound and with its environment set. Otherwise it ends the process.
void start_worker(spank_t spank, const Step& step);

// Ends a task of a step that slurmstepd could not prepare. `why` may be null.
[[noreturn]] void refuse_task(spank_t spank, const Findings* why);

}  // namespace presto
