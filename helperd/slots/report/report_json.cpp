#include <sys/wait.h>

#include "common/base/json.hpp"
#include "helperd/slots/report/report_views.hpp"
#include "helperd/slots/report/worker_facts.hpp"

namespace presto {
namespace {

constexpr int report_json_version = 1;

Json null_if_empty(const std::string& words) {
  return words.empty() ? Json() : Json(words);
}

Json as_seconds(std::optional<std::uint64_t> milliseconds) {
  return milliseconds ? Json(static_cast<double>(*milliseconds) / 1000) : Json();
}

Json json_of_worker(const RunWorker& worker) {
  static const WorkerRecord unrecorded;
  const WorkerRecord& record = worker.record() != nullptr ? *worker.record() : unrecorded;
  const int status = record.wait_status.value_or(0);
  const auto ways = large_messages_of(record.ucx);
  return {
      {"worker", worker.id},
      {"node", worker.node},
      {"slot", worker.slot},
      {"data_path", name_of(worker.judged.path)},
      {"cause", null_if_empty(worker.judged.cause)},
      {"transports", transports_of(worker)},
      {"devices", devices_of(worker)},
      {"large_messages", ways.empty() ? Json() : Json(ways)},
      {"ucx_version", null_if_empty(record.ucx.version)},
      {"ucx_library", null_if_empty(record.ucx.library)},
      {"ucx_variables", worker.record() != nullptr ? Json(record.ucx.variables) : Json()},
      {"ucx_warnings", record.ucx.heard || !record.ucx.warnings.empty() ? Json(record.ucx.warnings) : Json()},
      {"program", null_if_empty(record.program)},
      {"cpus", null_if_empty(record.cpus)},
      {"ended", describe_ending(worker)},
      {"exit_code", record.wait_status && WIFEXITED(status) ? Json(WEXITSTATUS(status)) : Json()},
      {"signal", WIFSIGNALED(status) ? Json(WTERMSIG(status)) : Json()},
      {"run_seconds", as_seconds(record.run_ms)},
      {"cpu_seconds", as_seconds(record.cpu_ms)},
      {"peak_memory_bytes", record.peak_memory_bytes},
      {"local_memory_share", local_memory_share(worker)}};
}

Json json_of_traffic(const StoredRun& run) {
  Json all = Json::array();
  const auto add = [&](const std::string& node, const std::string& device, bool is_rail,
                       const std::string& unit, std::optional<std::uint64_t> received,
                       std::optional<std::uint64_t> sent) {
    all.push_back({{"node", node},
                   {"device", device},
                   {"is_rail", is_rail},
                   {"unit", null_if_empty(unit)},
                   {"received", unit.empty() ? std::nullopt : received},
                   {"sent", unit.empty() ? std::nullopt : sent}});
  };
  for (const NodeRecord& node : run.records) {
    for (const DeviceTraffic& one : node.traffic.devices) {
      add(node.node, one.device, one.is_rail, one.unit, one.total_received(), one.total_sent());
    }
  }
  for (const RailUsage& usage : run.counters) {
    for (const bool is_rail : {true, false}) {
      for (const auto& [name, moved] : is_rail ? usage.rails : usage.interfaces) {
        if (moved.received_bytes) {
          add(usage.node, name, is_rail, "bytes", moved.received_bytes, moved.sent_bytes);
        } else {
          add(usage.node, name, is_rail, "packets", moved.received_packets, moved.sent_packets);
        }
      }
    }
  }
  return all;
}

Json json_of_verdict(const RunReport& report) {
  const auto& [run, summary] = report;
  return {{"folder", run.folder},
          {"verdict", summary.verdict},
          {"sound", summary.is_sound()},
          {"headline", summary.headline},
          {"state", summary.state},
          {"job_id", run.step ? Json(run.step->job_id) : Json()},
          {"step_id", run.step ? Json(run.step->step_id) : Json()},
          {"started", run.step ? Json(run.step->started) : Json()},
          {"fabric", run.fabric()},
          {"findings", summary.findings}};
}

}  // namespace

std::string report_as_json(const RunReport& report) {
  const StoredRun& run = report.run;
  Json json{{"version", report_json_version}};
  json.update(json_of_verdict(report));
  json["proof"] = !run.proof ? Json()
                             : Json{{"mode", run.proof->mode},
                                    {"legs", run.proof->all.legs},
                                    {"failed", run.proof->all.failed},
                                    {"lowest_gbps", run.proof->all.lowest_gbps},
                                    {"highest_gbps", run.proof->all.highest_gbps}};
  json["traffic"] = json_of_traffic(run);
  Json& workers = json["workers"] = Json::array();
  for (const RunWorker& worker : run.workers) workers.push_back(json_of_worker(worker));
  return dump_json(json, 2) + '\n';
}

std::string comparison_as_json(const RunReport& first, const RunReport& second,
                               const RunComparison& comparison) {
  Json differences = Json::array();
  for (const RunDifference& one : comparison.differences) {
    differences.push_back({{"topic", one.topic},
                           {"name", one.name},
                           {"first", one.first},
                           {"second", one.second},
                           {"workers", one.workers.empty() ? Json() : Json(one.workers)}});
  }
  const Json json{{"version", report_json_version},
                  {"runs", Json::array({json_of_verdict(first), json_of_verdict(second)})},
                  {"differences", std::move(differences)},
                  {"not_compared", comparison.not_compared},
                  {"findings", comparison.unreadable}};
  return dump_json(json, 2) + '\n';
}

}  // namespace presto
