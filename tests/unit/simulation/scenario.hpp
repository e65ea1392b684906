// A launch with at most one fault, and how it ended.
#pragma once

#include <string>
#include <vector>

#include "common/model/request.hpp"
#include "tests/unit/simulation/virtual_time.hpp"

namespace presto::test {

enum class Part {
  none,
  task,
  leader,
  probe,
  file_system,         // of one node
  shared_file_system,  // of all
  node,
  slurmstepd,
  srun,
  prolog,      // Slurm starts the node's tasks later than the others'
  image,       // the node's tasks unpack one before the plugin's turn
  plugin,      // the node lacks it
  suspension,  // of all nodes' processes
  checks,      // they find an error
  addresses,   // the slots' own reach no other node, and the node's does
};

struct Fault {
  Part part = Part::none;
  Time lasts = for_ever;  // if less, the part is only late
  bool dies = false;      // and does not just hang
  int node = 0;
  int slot = 0;
  int point = 0;  // it strikes at this call of the node's processes; at 0, before they start
};

struct Scenario {
  unsigned seed = 0;  // of the small delays
  int nodes = 1;
  int slots = 1;
  Request request;
  Fault fault;
};

struct ErrorTold {
  std::string line;
  Time since_progress;  // since the fault or the last round, whichever came later
};

struct Ending {
  bool fault_struck = false;
  int points = 0;  // how many the fault's node passed
  int rounds = 0;
  int rounds_before_fault = 0;
  std::vector<int> workers_started;  // on each node
  std::vector<ErrorTold> errors;
  std::vector<std::string> notes;  // of nodes that are awaited
  bool srun_ended = false;
  bool step_killed = false;  // or failed in another way
  int processes_left = 0;    // when time ran out, besides those that the fault holds
};

Ending simulate(const Scenario& scenario);

}  // namespace presto::test
