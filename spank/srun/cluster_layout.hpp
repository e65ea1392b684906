// The cluster's partitions and nodes. slurmctld tells them, with Slurm's MessageTimeout as the deadline. What
// it keeps to itself, under PrivateData or of cloud nodes that are powered down, is read from slurm.conf.
#pragma once

#include <string>
#include <vector>

#include "common/model/node_choice.hpp"

namespace presto {

// By slurm.conf, which spares a cluster without GPUs any request.
bool cluster_may_have_gpus();

struct SlurmPartition {
  std::string name;
  bool is_default = false;
  std::string nodes;  // a host list
  MemoryCap cap;      // its own or the cluster's; 0 megabytes if there is none
};

// Each asks once. Throws Refusal if slurmctld does not answer and slurm.conf cannot be read.
const std::vector<SlurmPartition>& cluster_partitions();

// Those of `names` that are known.
std::vector<KnownNode> cluster_nodes(const std::vector<std::string>& names);

// The host list of a reservation that keeps its jobs to those nodes; empty for any other.
std::string nodes_of_reservation(const std::string& name);

}  // namespace presto
