#include "helperd/daemon/health_monitor.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <ctime>

#include "common/placement/ignored_devices.hpp"
#include "common/system/installation.hpp"
#include "helperd/daemon/log.hpp"

namespace presto {
namespace {

constexpr std::chrono::seconds probe_patience{5};

// A slot for each rail makes the probe's findings tell their rail.
CheckRequest check_of_rails(const std::vector<std::string>& rails) {
  CheckRequest request{.verbs_only = true};
  for (const std::string& rail : rails) {
    request.slots.push_back({.index = static_cast<int>(request.slots.size()), .rails = {rail}});
  }
  return request;
}

// A finding for no slot, such as a crash, leaves every rail in doubt.
std::vector<RailHealth> health_by_rail(const std::vector<std::string>& rails, const Findings& findings) {
  std::vector<RailHealth> health;
  for (const std::string& rail : rails) {
    const int slot = static_cast<int>(health.size());
    health.push_back({rail});
    for (Finding finding : findings) {
      if (!finding.slots.empty() && !finding.slots.contains(slot)) continue;
      finding.slots = {};
      health.back().findings += std::move(finding);
    }
  }
  return health;
}

}  // namespace

// The path is taken now: once an upgrade has replaced the daemon's file, it can no longer be derived.
HealthMonitor::HealthMonitor(EventLoop& loop, DaemonCounters& counters)
    : loop_(loop), counters_(counters), probe_path_(installed_probe_path()) {}

void HealthMonitor::follow(const Inventory& inventory, const Site& site, bool rediscovered) {
  std::map<std::string, double> rates;
  for (const RdmaPort& port : inventory.rdma_ports) {
    if (is_rdma(port.fabric) && !port.down && !site_ignores(site, {port.name(), port.device, port.pci})) {
      rates[port.name()] = port.rate_gbps;
    }
  }
  if (!rediscovered && rates == rates_) return;
  rates_ = std::move(rates);
  changed_ = Clock::now();
  health_.clear();
  if (!run_) start_run();
}

bool HealthMonitor::ensure_checked_since(Clock::time_point moment) {
  const auto is_checked = [&] { return health_began_ >= std::max(moment, changed_); };
  if (!is_checked() && !run_) start_run();
  return is_checked();
}

bool HealthMonitor::has_fault() const {
  return std::any_of(health_.begin(), health_.end(),
                     [](const RailHealth& rail) { return has_error(rail.findings); });
}

std::optional<std::int64_t> HealthMonitor::checked() const {
  if (health_began_ < changed_) return std::nullopt;
  return health_time_;
}

void HealthMonitor::start_run() {
  Run run{.began = Clock::now()};
  for (const auto& [rail, rate] : rates_) run.rails.push_back(rail);
  if (run.rails.empty()) {
    run_ = std::move(run);
    return finish_run({});
  }
  ++counters_.probes;
  const ProbeProgram program{probe_path_, Descriptor(::open(probe_path_.c_str(), O_PATH | O_CLOEXEC))};
  run.session =
      std::make_unique<ProbeSession>(program, check_of_rails(run.rails), parse_environment(environ));
  if (const int output = run.session->descriptor(); output >= 0) {
    run.output = loop_.on_readable(output, Urgency::daemon, [this] { poll_run(); });
  }
  run.timeout = loop_.after(probe_patience, Urgency::daemon, [this, deadline = Deadline(probe_patience)] {
    finish_run(run_->session->await_checks(deadline).findings);
  });
  run_ = std::move(run);
  poll_run();
}

void HealthMonitor::poll_run() {
  if (const auto result = run_->session->poll_checks()) finish_run(result->findings);
}

void HealthMonitor::finish_run(const Findings& findings) {
  const Clock::time_point began = run_->began;
  std::vector<RailHealth> health = health_by_rail(run_->rails, findings);
  run_.reset();
  if (began < changed_) return start_run();
  if (findings_of(health) != findings_of(health_)) {
    log_findings(findings_of(health));
    if (findings.empty()) log_line("all rails are sound again");
  }
  health_ = std::move(health);
  health_began_ = began;
  health_time_ = std::time(nullptr);
}

}  // namespace presto
