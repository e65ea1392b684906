// The launch protocol, as one node's leader runs it. docs/architecture.md has it as a diagram.
#pragma once

#include "common/launch/local_tasks.hpp"
#include "common/launch/node_services.hpp"

namespace presto {

struct LaunchPlace {
  Request request;
  StepRecord header;  // the step's ids and Slurm's version
  std::string node_name;
  int node = 0;
  int nodes = 1;
  int slots = 1;
  Findings findings;     // from before the tasks began; after an error, `request` may be the default one
  bool is_late = false;  // another task than the first has started it, so the tasks' time is up
  bool is_redirected = false;  // the tasks' standard error is not srun's
};

// Checks this node, agrees on the verdict with the other nodes' leaders, and passes it to the tasks.
Outcome lead_node(const LaunchPlace& place, MessageLink& srun, TaskMail& mail, NodeServices& services);

}  // namespace presto
