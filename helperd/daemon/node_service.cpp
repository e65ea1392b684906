#include "helperd/daemon/node_service.hpp"

#include <ctime>
#include <filesystem>

#include "common/base/format.hpp"
#include "common/base/product.hpp"
#include "common/base/strings.hpp"
#include "helperd/daemon/log.hpp"
#include "helperd/inventory/discovery.hpp"
#include "helperd/site/site_file.hpp"

namespace presto {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

// srun returns a moment before its step has let go of its ports. Both waits lie well inside the caller's 3 s.
constexpr milliseconds wait_for_ports{1500};
constexpr milliseconds wait_for_probe{1000};

constexpr seconds fault_trusted_for{1};
constexpr seconds users_recheck_interval{10};
constexpr seconds discovery_retry_interval{1};

}  // namespace

NodeService::NodeService(EventLoop& loop, const std::string& config_path, const std::string& run_folder)
    // doctor opens the path that status gives, from another folder.
    : config_path_(config_path.empty() ? "" : std::filesystem::absolute(config_path).string()),
      started_(std::time(nullptr)),
      site_(load_site(config_path_)),
      leases_(run_folder + "/leases"),
      blames_(run_folder + "/history.json"),
      monitor_(loop, counters_) {
  rediscover();
  if (discovery_failure_) throw Refusal(*discovery_failure_);
}

std::optional<Reply> NodeService::respond(const Call& call) {
  if (const auto* query = std::get_if<StatusQuery>(&call.query)) return status(call, *query);
  if (const auto* blame = std::get_if<BlameQuery>(&call.query)) {
    blames_.add(*blame, call.user);
    return Reply{encode_receipt()};
  }
  if (call.user != 0) {
    ++counters_.bad_requests;
    throw Refusal(make_finding(Code::daemon_denied, "only root may lease ports from presto-helperd",
                               "Start workers with srun, or without Slurm with presto-slots exec."));
  }
  const auto& query = std::get<LaunchQuery>(call.query);
  try {
    return launch(call, query);
  } catch (const Refusal& refusal) {
    ++counters_.launches_refused;
    log_line(text("step {}.{} is refused: {}", query.job_id, query.step_id, refusal.what()));
    throw;
  }
}

std::optional<Reply> NodeService::launch(const Call& call, const LaunchQuery& query) {
  refresh_since(call.arrived);
  if (discovery_failure_) throw Refusal(*discovery_failure_);
  // A fault may have been mended since it was found, and should then not be held against this step.
  const auto needed = monitor_.has_fault() ? call.arrived - fault_trusted_for : Clock::time_point::min();
  const Clock::duration waited = Clock::now() - call.arrived;
  if (!monitor_.ensure_checked_since(needed) && waited < wait_for_probe) return std::nullopt;

  Lease lease;
  try {
    lease = leases_.lease(query, site_);
  } catch (const PortsTaken&) {
    if (waited < wait_for_ports) return std::nullopt;
    throw;
  }
  ++counters_.launches;
  log_line(text("step {}.{} of user {} leases {} of ports from {}", query.job_id, query.step_id,
                query.user_id, counted(lease.http_ports.size(), "block"), lease.http_ports.front()));
  return Reply{encode_answer(LaunchAnswer{inventory_, site_, monitor_.health(), lease.http_ports}),
               std::move(lease.descriptor)};
}

std::optional<Reply> NodeService::status(const Call& call, const StatusQuery& query) {
  refresh_since(call.arrived);
  const auto needed = call.user == 0 ? call.arrived : call.arrived - users_recheck_interval;
  if (query.recheck && !monitor_.ensure_checked_since(needed)) return std::nullopt;

  StatusAnswer answer{.version = std::string(product_version()),
                      .started = started_,
                      .config = config_path_.empty() ? std::string(default_site_file) : config_path_,
                      .findings = config_findings_,
                      .inventory = inventory_,
                      .site = site_,
                      .health = monitor_.health(),
                      .checked = monitor_.checked(),
                      .counters = counters_,
                      .history = blames_.list_for(call.user)};
  if (discovery_failure_) answer.findings += *discovery_failure_;
  answer.findings += leases_.findings();
  try {
    answer.leases = leases_.list_for(call.user);
  } catch (const Refusal& refusal) {
    answer.findings += refusal.finding();
  }
  return Reply{encode_answer(answer)};
}

void NodeService::reload() {
  try {
    site_ = load_site(config_path_);
    config_findings_.clear();
    log_line("the config is reloaded");
  } catch (const Refusal& refusal) {
    config_findings_ = {
        make_finding(Code::config_rejected, text("the earlier config stays in force: {}", refusal.what()),
                     refusal.finding().fix + " Then reload; a restart would fail on this file.")};
    log_findings(config_findings_);
  }
  rediscover();
}

// The daemon looks only when asked, so that it never wakes up among the workers of a running job.
void NodeService::refresh_since(Clock::time_point moment) {
  if (refreshed_ >= moment) return;
  if (discovery_failure_) {
    if (moment - refreshed_ >= discovery_retry_interval) rediscover();
    return;
  }
  refreshed_ = Clock::now();
  if (refresh_links(inventory_)) {
    history_.follow(inventory_);
    return monitor_.follow(inventory_, site_, false);
  }
  log_line("a device came or went");
  rediscover();
}

void NodeService::rediscover() {
  refreshed_ = Clock::now();
  ++counters_.discoveries;
  try {
    inventory_ = discover_inventory();
    discovery_failure_.reset();
  } catch (const Refusal& refusal) {
    discovery_failure_ = refusal.finding();
    return;
  }
  history_.follow(inventory_);
  monitor_.follow(inventory_, site_, true);
}

}  // namespace presto
