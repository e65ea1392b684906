#pragma once

#include <string>

#include "helperd/slots/doctor/checkup.hpp"

namespace presto {

struct NodeToExamine {
  std::string socket;
  std::string config;           // empty: the file that the daemon reads
  std::string srun_port_range;  // as slurm.conf has it
};

// What a compute node needs beside the plugin: the daemon, its configuration, free ports and locked memory.
Checkups examine_node(const NodeToExamine& node);

}  // namespace presto
