#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/model/finding.hpp"
#include "helperd/slots/cluster/cluster_file.hpp"
#include "helperd/slots/cluster/rail_watch.hpp"

namespace presto {

struct ServerStatus {
  std::optional<int> worker;  // nothing for the coordinator
  std::string node;
  std::optional<std::int64_t> pid;
  std::string uri;
  std::string state;  // "up", "silent", "unregistered", "ended" or "not started"
};

struct ClusterStatus {
  ClusterRecord record;
  std::string server;  // for clients on this host
  std::string state;   // the record's, or "degraded"
  ServerStatus coordinator;
  std::vector<ServerStatus> workers;
  std::map<std::string, std::vector<RailStatus>> rails;  // by node
  Findings findings;
};

// Asks Slurm, every server and, on RDMA or while it is watched, every node.
ClusterStatus look_at_cluster(const ClusterRecord& record, const Environment& environment, RailWatch& watch);

std::string status_table(const ClusterStatus& status);
std::string nodes_table(const ClusterStatus& status);
std::string status_json(const ClusterStatus& status, bool on_one_line);

}  // namespace presto
