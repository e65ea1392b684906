#include "helperd/client/readiness.hpp"

#include <map>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/model/http_uri.hpp"
#include "common/model/ports.hpp"

namespace presto {
namespace {

Json json_or_null(const std::string& body) {
  try {
    return parse_json(body);
  } catch (const std::exception&) {
    return nullptr;
  }
}

// Any server that speaks HTTP is up, unless it says otherwise.
std::string why_not_up(const CallResult& result) {
  if (!result.failure.empty()) return result.failure;
  if (result.status >= 500) return text("HTTP status {}", result.status);
  const Json info = json_or_null(result.body);
  return info.contains("starting") && info["starting"] == true ? "the server is still starting" : "";
}

std::string advice_if_guarded(const std::string& failure) {
  return failure.starts_with("no answer") ? " A step with --presto-guard answers only on its own nodes." : "";
}

std::string advice_if_slow(Readiness::Outlook outlook, std::string_view timeout_option) {
  return outlook == Readiness::Outlook::running ? text(" If it is only slow, raise {}.", timeout_option) : "";
}

}  // namespace

Readiness::Readiness(const std::vector<AwaitedWorker>& workers, const std::string& coordinator,
                     std::optional<Gate> gate)
    : has_gate_(gate.has_value()), dialer_(std::move(gate)) {
  for (const AwaitedWorker& worker : workers) workers_.push_back({worker});
  const auto uri = parse_http_uri(coordinator);
  // What is no URI may still hold a password.
  coordinator_ = uri ? without_login(uri->root) : "in discovery.uri";
  if (uri && !uri->is_https) coordinator_root_ = uri->root;
  if (!coordinator.empty() && !coordinator_root_) unchecked_because_ = "is not a plain http://host:port";
}

void Readiness::look(std::chrono::milliseconds time) {
  ask_missing(time);
  if (confirming_ || count_answering() < workers_.size() || !coordinator_has_all()) return;
  confirming_ = true;
  for (WatchedWorker& worker : workers_) {
    worker.stage = WatchedWorker::Stage::http;
    worker.was_up = true;
  }
  ask_missing(time);
}

void Readiness::ask_missing(std::chrono::milliseconds time) {
  if (coordinator_root_ && !coordinator_busy_) ask_coordinator();
  for (WatchedWorker& worker : workers_) {
    if (!worker.busy && worker.stage != WatchedWorker::Stage::answering) ask_worker(worker);
  }
  dialer_.run_for(time);
  if (!coordinator_has_all()) confirming_ = false;
}

void Readiness::ask_worker(WatchedWorker& worker) {
  using Stage = WatchedWorker::Stage;
  const bool is_http = worker.stage == Stage::http;
  worker.busy = true;
  // A bare connection does a UCX listener no harm.
  const std::string root =
      "http://" + authority_of(worker.address, is_http ? worker.http_port : worker.ucx_port);
  dialer_.dial({.url = root + "/v1/info", .only_connects = !is_http},
               [this, &worker, is_http](const CallResult& result) {
                 worker.busy = false;
                 worker.failure = why_not_up(result);
                 if (!worker.failure.empty()) {
                   confirming_ = false;
                   if (worker.was_up) worker.failure += ", though it was up before";
                   return;
                 }
                 worker.stage = is_http && worker.ucx_port != 0 ? Stage::ucx : Stage::answering;
                 worker.failure = "no answer yet";
                 if (worker.stage == Stage::ucx) ask_worker(worker);
               });
}

void Readiness::ask_coordinator() {
  const auto at = [this](const char* path) { return RemoteCall{*coordinator_root_ + path}; };
  coordinator_busy_ = true;
  dialer_.dial(at("/v1/info"), [this, at](const CallResult& info) {
    if (const std::string failure = why_not_up(info); !failure.empty()) {
      coordinator_failure_ = failure;
      coordinator_busy_ = false;
      return;
    }
    dialer_.dial(at("/v1/node"), [this, at](const CallResult& nodes) {
      take_node_list(nodes);
      coordinator_busy_ = coordinator_root_ && coordinator_failure_.empty();
      if (!coordinator_busy_) return;
      dialer_.dial(at("/v1/cluster"), [this](const CallResult& counts) {
        take_cluster_counts(counts);
        coordinator_busy_ = false;
      });
    });
  });
}

void Readiness::take_node_list(const CallResult& result) {
  if (result.status == 401 || result.status == 403) {
    unchecked_because_ = "wants a login";
    coordinator_root_.reset();
    return;
  }
  const Json nodes = json_or_null(result.body);
  if (result.status != 200 || !nodes.is_array()) {
    coordinator_failure_ = result.failure.empty()
                               ? text("/v1/node gives no list of nodes (HTTP status {})", result.status)
                               : result.failure;
    return;
  }
  coordinator_failure_.clear();
  registered_.clear();
  for (const Json& node : nodes) {
    if (!node.contains("uri") || !node["uri"].is_string()) continue;
    // A worker with HTTPS is listed at the port after its HTTP port.
    if (const auto uri = parse_http_uri(node["uri"].get<std::string>())) {
      registered_.insert(authority_of(uri->host, uri->port - (uri->is_https ? https_port_offset : 0)));
    }
  }
}

// The scheduler takes a worker in some seconds after /v1/node lists it, and never one of another version.
void Readiness::take_cluster_counts(const CallResult& result) {
  if (!result.failure.empty()) {
    coordinator_failure_ = result.failure;
    return;
  }
  const Json counts = json_or_null(result.body);
  const bool is_told = counts.contains("activeWorkers") && counts["activeWorkers"].is_number_unsigned();
  in_use_ = is_told ? counts["activeWorkers"].get<std::size_t>() : workers_.size();
}

bool Readiness::is_registered(const WatchedWorker& worker) const {
  return registered_.contains(authority_of(worker.address, worker.http_port));
}

std::size_t Readiness::count_answering() const {
  return static_cast<std::size_t>(
      std::ranges::count(workers_, WatchedWorker::Stage::answering, &WatchedWorker::stage));
}

std::size_t Readiness::count_registered() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(workers_, [this](const WatchedWorker& worker) { return is_registered(worker); }));
}

bool Readiness::all_ready() const {
  return confirming_ && count_answering() == workers_.size();
}

bool Readiness::coordinator_has_all() const {
  return !coordinator_root_ || (coordinator_failure_.empty() && count_registered() == workers_.size() &&
                                in_use_.value_or(0) >= workers_.size());
}

std::string_view Readiness::state_of_worker(std::size_t index) const {
  const WatchedWorker& worker = workers_.at(index);
  if (worker.stage != WatchedWorker::Stage::answering) return "silent";
  return coordinator_root_ && coordinator_answers() && !is_registered(worker) ? "unregistered" : "up";
}

std::string Readiness::progress() const {
  const std::string answering = text("{} of {} up", count_answering(), counted(workers_.size(), "worker"));
  return coordinator_root_ ? text("{}, {} registered", answering, count_registered()) : answering;
}

Findings Readiness::worker_findings(Outlook outlook, std::string_view timeout_option) const {
  using Stage = WatchedWorker::Stage;
  std::map<std::pair<Stage, std::string>, std::vector<const WatchedWorker*>> by_reason;
  const bool has_node_list = coordinator_root_ && coordinator_failure_.empty();
  for (const WatchedWorker& worker : workers_) {
    if (worker.stage != Stage::answering || (has_node_list && !is_registered(worker))) {
      by_reason[{worker.stage, worker.failure}].push_back(&worker);
    }
  }
  Findings findings;
  for (const auto& [reason, group] : by_reason) {
    const WatchedWorker& first = *group.front();
    IdSet ids;
    for (const WatchedWorker* worker : group) ids.insert(worker->id);
    const std::string who = text("worker{} {}", group.size() > 1 ? "s" : "", ids.str());
    const std::string where =
        authority_of(first.address, first.stage == Stage::ucx ? first.ucx_port : first.http_port) +
        (group.size() > 1 ? " and others" : "");
    if (first.stage == Stage::http) {
      findings += make_finding(
          Code::worker_not_ready,
          text("{}: the HTTP port does not respond ({}): {}", who, where, first.failure),
          first.was_up ? "See the worker's log."
                       : "See the worker's log, and that it was started with --etc-dir=$PRESTO_ETC_DIR." +
                             (has_gate_ ? "" : advice_if_guarded(first.failure)) +
                             advice_if_slow(outlook, timeout_option));
    } else if (first.stage == Stage::ucx) {
      findings +=
          make_finding(Code::worker_not_ready,
                       text("{}: the UCX port does not respond ({}): {}", who, where, first.failure),
                       "See the worker's log. For a worker that was built without the UCX exchange, use "
                       "--presto-ucx=off.");
    } else {
      findings += make_finding(
          Code::worker_not_registered, text("{}: up, but not registered at {}", who, coordinator_),
          "Give workers and coordinator the same node.environment, and see that each reaches the "
          "other's address.");
    }
    for (const WatchedWorker* worker : group) findings.back().nodes.push_back(worker->node);
  }
  return findings;
}

Findings Readiness::findings(Outlook outlook, std::string_view timeout_option) const {
  Findings findings = worker_findings(outlook, timeout_option);
  if (!unchecked_because_.empty()) {
    findings += make_finding(
        Code::registration_unchecked,
        text("registration is not waited for, since the coordinator {} {}", coordinator_, unchecked_because_),
        "Set query-manager.required-workers on the coordinator, and queries wait for the workers.");
  } else if (coordinator_root_ && !coordinator_failure_.empty()) {
    findings +=
        make_finding(Code::coordinator_not_ready,
                     text("the coordinator {} does not respond: {}", coordinator_, coordinator_failure_),
                     "See its log, and that this is its address." + advice_if_slow(outlook, timeout_option));
  } else if (findings.empty() && !coordinator_has_all()) {
    findings += make_finding(Code::worker_not_registered,
                             text("all workers have registered at {}, but it uses only {} of {}",
                                  coordinator_, in_use_.value_or(0), workers_.size()),
                             "Give workers and coordinator the same presto.version.");
  }
  return findings;
}

}  // namespace presto
