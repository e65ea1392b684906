// Runs presto-probe on the node's rails, one run at a time and beside the loop, and keeps what it found.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/probing/probe_session.hpp"
#include "common/protocol/messages.hpp"
#include "helperd/daemon/event_loop.hpp"

namespace presto {

class HealthMonitor {
 public:
  HealthMonitor(EventLoop& loop, DaemonCounters& counters);

  // Starts a run if the rails to check differ from before, or if `rediscovered`.
  void follow(const Inventory& inventory, const Site& site, bool rediscovered);

  // Whether health() comes from a run that began at `moment` or later. If not, such a run is on its way.
  bool ensure_checked_since(Clock::time_point moment);

  const std::vector<RailHealth>& health() const { return health_; }
  bool has_fault() const;
  std::optional<std::int64_t> checked() const;  // Unix time; nothing if the rails have changed since

 private:
  struct Run {
    Clock::time_point began;
    std::vector<std::string> rails;
    std::unique_ptr<ProbeSession> session;
    Watch output;
    Watch timeout;
  };

  void start_run();
  void poll_run();
  void finish_run(const Findings& findings);

  EventLoop& loop_;
  DaemonCounters& counters_;
  std::string probe_path_;
  std::map<std::string, double> rates_;  // of the rails to check
  Clock::time_point changed_;
  std::optional<Run> run_;
  std::vector<RailHealth> health_;
  Clock::time_point health_began_ = Clock::time_point::min();
  std::int64_t health_time_ = 0;
};

}  // namespace presto
