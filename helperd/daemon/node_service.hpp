// What the daemon knows of its node, and its answers.
#pragma once

#include <optional>
#include <string>

#include "helperd/daemon/health_monitor.hpp"
#include "helperd/daemon/lease_book.hpp"
#include "helperd/daemon/node_history.hpp"
#include "helperd/daemon/port_history.hpp"
#include "helperd/daemon/server.hpp"

namespace presto {

class NodeService {
 public:
  // An empty `config_path` means the default file, if there is one. Throws Refusal.
  NodeService(EventLoop& loop, const std::string& config_path, const std::string& run_folder);

  std::optional<Reply> respond(const Call& call);  // as a Server::Responder

  // Reads the config and discovers the node again. A config with a fault leaves the one in force.
  void reload();

  DaemonCounters& counters() { return counters_; }

 private:
  std::optional<Reply> launch(const Call& call, const LaunchQuery& query);
  std::optional<Reply> status(const Call& call, const StatusQuery& query);
  void refresh_since(Clock::time_point moment);
  void rediscover();

  std::string config_path_;
  std::int64_t started_;
  DaemonCounters counters_;
  Site site_;
  Findings config_findings_;
  LeaseBook leases_;
  NodeHistory blames_;
  Inventory inventory_;
  Clock::time_point refreshed_;
  std::optional<Finding> discovery_failure_;
  PortHistory history_;
  HealthMonitor monitor_;
};

}  // namespace presto
