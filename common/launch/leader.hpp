// The launch protocol, as one node's leader runs it. docs/architecture.md has it as a diagram.
#pragma once

#include "common/launch/exchange.hpp"
#include "common/launch/local_tasks.hpp"
#include "common/launch/node_services.hpp"

namespace presto {

// srun prints a line for each node with a failed task. So of a refused step only the node that told why
// fails, which is enough for srun and the accounting, and the others withdraw with exit code 0.
enum class Outcome { start, withdraw, fail };

struct LaunchPlace {
  Request request;
  StepRecord header;  // the step's ids and Slurm's version
  std::string node_name;
  int node = 0;
  int nodes = 1;
  int slots = 1;
  int workers = 1;        // on all nodes
  Findings findings;      // from before the tasks began; after an error, `request` may be the default one
  Deadline tasks_arrive;  // by when all of the node's tasks must have come
};

// Checks this node, agrees on the verdict with the other nodes' leaders, and passes it to the tasks.
// `exchange` is null under another --mpi, and each node then decides for itself.
Outcome lead_node(const LaunchPlace& place, Exchange* exchange, TaskMail& mail, NodeServices& services);

}  // namespace presto
