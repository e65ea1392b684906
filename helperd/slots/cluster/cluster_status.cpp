#include "helperd/slots/cluster/cluster_status.hpp"

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/model/http_uri.hpp"
#include "common/record/node_record.hpp"
#include "common/system/files.hpp"
#include "helperd/client/step_waiting.hpp"
#include "helperd/slots/cluster/cluster_access.hpp"
#include "helperd/slots/cluster/cluster_stop.hpp"
#include "helperd/start/start_contract.hpp"

namespace presto {

PRESTO_JSON_FIELDS(ServerStatus, worker, node, pid, uri, state)
PRESTO_JSON_FIELDS(RailStatus, name, up, received_gbps, sent_gbps)

namespace {

// The coordinator is asked three things in turn, each with a deadline.
constexpr std::chrono::seconds status_look_time{16};

std::optional<std::int64_t> pid_in(const ClusterRecord& record, const std::string& folder) {
  return read_integer_attribute(record.path(text("{}/{}", folder, pid_file_name)));
}

Findings name_ended_servers(const ClusterStatus& status) {
  Findings findings;
  const auto add = [&](const ServerStatus& server, const std::string& who, const std::string& log) {
    if (server.state != "ended") return;
    findings +=
        make_finding(Code::server_ended, who + " has ended",
                     text("See {}. presto-slots cluster down stops the rest.", status.record.path(log)));
    findings.back().nodes = {server.node};
  };
  add(status.coordinator, "the coordinator", coordinator_log_name);
  IdSet ids;
  for (const ServerStatus& worker : status.workers) {
    if (worker.state == "ended") ids.insert(*worker.worker);
  }
  if (ids.empty()) return findings;
  add(status.workers.at(static_cast<std::size_t>(ids.front())),
      ids.size() == 1 ? text("worker {}", ids.front()) : text("each of workers {}", ids.str()),
      text("worker-{}/{}", ids.front(), worker_log_name));
  if (ids.size() > 1) findings.back().nodes.clear();
  return findings;
}

// One dead node would fail the step for all, so only those are asked on which a server answers.
void look_at_rails(ClusterStatus& status, const StepRecord& step, RailWatch& watch) {
  Finding unheard = make_finding(Code::rails_unwatched, "srun has not brought the state of the rails",
                                 "See that srun --overlap works in the job, and that the node is not hung.");
  for (const ServerStatus& worker : status.workers) {
    if (worker.state == "up" || worker.state == "unregistered") unheard.nodes.push_back(worker.node);
  }
  const NodeNames nodes = nodes_named_by({unheard});
  status.rails = watch.look(step, nodes);
  Findings findings;
  for (const std::string& node : nodes) {
    if (!status.rails.contains(node)) continue;
    std::erase(unheard.nodes, node);
    for (const RailStatus& rail : status.rails[node]) {
      if (!rail.up && is_rdma(step.fabric)) findings += lost_rail(node, rail.name, "is down");
    }
  }
  if (!unheard.nodes.empty()) findings += unheard;
  status.findings += merge_findings(findings);
}

std::string describe_rails(const std::vector<RailStatus>& rails) {
  std::vector<std::string> down;
  for (const RailStatus& rail : rails) {
    if (!rail.up) down.push_back(rail.name);
  }
  return text("{}/{}{}{}", rails.size() - down.size(), rails.size(),
              down.empty() ? "" : ", down: ", join(down, " "));
}

// The node's, and then each rail's if there are a few.
std::string describe_rates(const std::vector<RailStatus>& rails, std::optional<double> RailStatus::*way) {
  constexpr std::size_t most_shown = 8;
  double sum = 0;
  std::vector<std::string> each;
  for (const RailStatus& rail : rails) {
    const std::optional<double> rate = rail.*way;
    sum += rate.value_or(0);
    if (rate) each.push_back(text("{:.0f}", *rate));
  }
  if (each.empty()) return "-";
  return each.size() == 1 || each.size() > most_shown ? text("{:.2f}", sum)
                                                      : text("{:.2f} ({})", sum, join(each, " "));
}

}  // namespace

ClusterStatus look_at_cluster(const ClusterRecord& record, const Environment& environment, RailWatch& watch) {
  const auto runs = [&](ServerStep::Of which) {
    return record.state != "down" && ServerStep(record, which).is_running();
  };
  const bool coordinator_runs = runs(ServerStep::Of::coordinator);
  const bool workers_run = runs(ServerStep::Of::workers);
  const StepRecord step = workers_step_record(record).value_or(StepRecord{});
  const IdSet ended = ended_workers(record);
  Readiness readiness = readiness_of(step, record.folder);
  // The ports of servers that have ended may be another cluster's by now.
  if (coordinator_runs || workers_run) readiness.look(status_look_time);

  const std::optional<ClusterRecord> setup = running_cpu_setup(record);
  const bool setup_runs = setup && ServerStep(*setup, ServerStep::Of::workers).is_running();
  ClusterStatus status{.record = record,
                       .server = record.server,
                       .state = coordinator_runs || workers_run || setup_runs ? record.state : "down",
                       .coordinator = {.node = record.coordinator_node,
                                       .pid = pid_in(record, coordinator_folder_name),
                                       .uri = record.server}};
  status.coordinator.state = coordinator_runs ? (readiness.coordinator_answers() ? "up" : "silent")
                                              : (record.coordinator.pid == 0 ? "not started" : "ended");
  for (const Worker& worker : step.workers) {
    const bool has_ended = !workers_run || ended.contains(worker.id);
    status.workers.push_back(
        {worker.id, worker.node, pid_in(record, text("worker-{}", worker.id)),
         "http://" + authority_of(worker.slot.address, worker.slot.http_port),
         std::string(has_ended ? "ended" : readiness.state_of_worker(status.workers.size()))});
  }
  if (status.state != "up") return status;
  status.findings = name_ended_servers(status);
  if (status.findings.empty()) status.findings = readiness.findings(Readiness::Outlook::ended);
  if (is_rdma(step.fabric) || watch.repeats()) look_at_rails(status, step, watch);
  try {
    if (coordinator_runs) status.server = server_for_this_host(record, environment);
  } catch (const Refusal& refusal) {
    status.findings += refusal.finding();
  }
  if (has_error(status.findings)) status.state = "degraded";
  return status;
}

std::string status_table(const ClusterStatus& status) {
  std::vector<std::vector<std::string>> rows{{"SERVER", "NODE", "PID", "URI", "STATE"}};
  const auto add = [&](const ServerStatus& server) {
    rows.push_back({server.worker ? text("worker {}", *server.worker) : "coordinator", server.node,
                    server.pid ? std::to_string(*server.pid) : "-", server.uri, server.state});
  };
  add(status.coordinator);
  std::ranges::for_each(status.workers, add);
  const std::string way_in =
      status.server == status.record.server ? "" : text("Your clients on this host use {}.\n", status.server);
  return text("The cluster in {} is {}.\n{}\n{}", status.record.folder, status.state,
              join(align_columns(rows), "\n"), way_in);
}

std::string nodes_table(const ClusterStatus& status) {
  std::map<std::string, std::pair<int, int>> workers;  // those that are up, and all
  for (const ServerStatus& worker : status.workers) {
    workers[worker.node].first += worker.state == "up" ? 1 : 0;
    ++workers[worker.node].second;
  }
  std::vector<std::vector<std::string>> rows{{"NODE", "WORKERS UP", "IN Gb/s", "OUT Gb/s", "RAILS UP"}};
  for (const auto& [node, counts] : workers) {
    const std::vector<RailStatus> rails =
        status.rails.contains(node) ? status.rails.at(node) : std::vector<RailStatus>{};
    rows.push_back(
        {node, text("{}/{}", counts.first, counts.second), describe_rates(rails, &RailStatus::received_gbps),
         describe_rates(rails, &RailStatus::sent_gbps), rails.empty() ? "-" : describe_rails(rails)});
  }
  return text("The cluster in {} is {}. Its coordinator on {} is {}.\n{}\n", status.record.folder,
              status.state, status.coordinator.node, status.coordinator.state,
              join(align_columns(rows), "\n"));
}

std::string status_json(const ClusterStatus& status, bool on_one_line) {
  const Json all{
      {"state", status.state},    {"server", status.server},           {"run_dir", status.record.folder},
      {"job", status.record.job}, {"coordinator", status.coordinator}, {"workers", status.workers},
      {"rails", status.rails},    {"findings", status.findings}};
  return dump_json(all, on_one_line ? -1 : 2) + '\n';
}

}  // namespace presto
