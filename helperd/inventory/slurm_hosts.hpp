// The addresses by which Slurm knows this node and the hosts that it talks to, and the size that it has
// there.
#pragma once

#include <string>
#include <vector>

#include "common/model/inventory.hpp"
#include "common/system/slurm_conf.hpp"

namespace presto {

// Names or addresses.
struct SlurmHosts {
  std::vector<std::string> own;
  bool own_is_node_addr = false;   // slurm.conf gives it apart from the node's name
  std::vector<std::string> peers;  // of another node on the same NodeName line
  std::vector<std::string> controllers;
  std::vector<std::string> host_name;  // what /etc/hosts has for this host, with or without Slurm
  bool timed_out = false;
  SlurmNodeSize size;
};

// As slurm.conf writes them, for the node that has one of `own_names` as its name, host name or address.
SlurmHosts hosts_in_slurm_conf(const SlurmConf& conf, const std::vector<std::string>& own_names);

// All numeric. Files and name servers can hang, so a child asks them and has a second for it. The answer is
// kept for a minute, or until `own_addresses` change. A node with a single address needs no name looked up.
SlurmHosts look_up_slurm_hosts(const std::vector<std::string>& own_addresses);

}  // namespace presto
