// Which worker of how many `presto-slots exec` is to become: as typed, or as Slurm's variables tell.
#pragma once

#include <string>

#include "common/base/environment.hpp"
#include "helperd/command/command.hpp"

namespace presto {

struct TaskPlace {
  int slot = 0;
  int slots = 1;  // on this node
  int worker_id = 0;
  int worker_count = 1;
  std::string node;
  bool is_slurm_task = false;  // the node's other slots are the step's other tasks
};

// Throws BadUsage.
TaskPlace find_task_place(const Invocation& invocation, const Environment& environment);

}  // namespace presto
