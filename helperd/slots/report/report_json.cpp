#include <sys/wait.h>

#include <cmath>
#include <cstring>
#include <ctime>
#include <utility>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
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

// The library's own braces first make a list of each pair, which is slow for thousands of rows.
struct Member {
  const char* name;
  mutable Json value;
};

Json object_of(std::initializer_list<Member> members) {
  Json::object_t object;
  object.reserve(members.size() + 2);  // it copies its values as it grows
  for (const Member& member : members) object.emplace_back(member.name, std::move(member.value));
  return object;
}

Json json_of_worker(const RunWorker& worker, const QueryTally& tally) {
  static const WorkerRecord unrecorded;
  const WorkerRecord& record = worker.record() != nullptr ? *worker.record() : unrecorded;
  const int status = record.wait_status.value_or(0);
  const auto ways =
      worker.record() != nullptr ? large_messages_of(worker.judged) : large_messages_of(record.ucx);
  return object_of(
      {{"worker", worker.id},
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
       {"ucx_warnings",
        record.ucx.heard || !record.ucx.warnings.empty() ? Json(record.ucx.warnings) : Json()},
       {"program", null_if_empty(record.program)},
       {"cpus", null_if_empty(record.cpus)},
       {"ended", describe_ending(worker)},
       {"exit_code", record.wait_status && WIFEXITED(status) ? Json(WEXITSTATUS(status)) : Json()},
       {"signal", WIFSIGNALED(status) ? Json(WTERMSIG(status)) : Json()},
       {"run_seconds", as_seconds(record.run_ms)},
       {"cpu_seconds", as_seconds(record.cpu_ms)},
       {"peak_memory_bytes", record.peak_memory_bytes},
       {"local_memory_share", local_memory_share(worker)},
       {"gpu_busy_share", gpu_busy_share(worker)},
       {"gpu_peak_memory_bytes", gpu_peak_memory_bytes(worker)},
       {"times_slowest", tally.judged > 0 ? Json(tally.of(worker.id)) : Json()}});
}

Json json_of_traffic(const StoredRun& run) {
  Json all = Json::array();
  const auto add = [&](const std::string& node, const std::string& device, bool is_rail,
                       const std::string& unit, std::optional<std::uint64_t> received,
                       std::optional<std::uint64_t> sent) {
    all.push_back(object_of({{"node", node},
                             {"device", device},
                             {"is_rail", is_rail},
                             {"unit", null_if_empty(unit)},
                             {"received", unit.empty() ? std::nullopt : received},
                             {"sent", unit.empty() ? std::nullopt : sent}}));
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

std::string utc_of(std::int64_t unix_ms) {
  const std::time_t seconds = unix_ms / 1000;
  std::tm parts{};
  ::gmtime_r(&seconds, &parts);
  return text("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", parts.tm_year + 1900LL, parts.tm_mon + 1,
              parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, unix_ms % 1000);
}

// These are also the columns of the CSV.
Json row_of_query(const StoredRun& run, const QueryRecord& query, std::string_view sql,
                  std::string_view name) {
  const auto seconds = [](std::optional<std::uint64_t> time) {
    return time ? Json(static_cast<double>(*time) / 1e6) : Json();
  };
  const RunWorker* slowest = run.find_worker(slowest_worker_of(query).value_or(-1));
  return object_of({{"query", sql},
                    {"state", query.state},
                    {"elapsed_seconds", seconds(query.elapsed_us)},
                    {"name", name},
                    {"query_id", query.id},
                    {"digest", query.digest},
                    {"started", utc_of(query.created_ms)},
                    {"queued_seconds", seconds(query.queued_us)},
                    {"planning_seconds", seconds(query.planning_us)},
                    {"cpu_seconds", seconds(query.cpu_us)},
                    {"peak_memory_bytes", query.peak_memory_bytes},
                    {"read_bytes", query.read_bytes},
                    {"exchanged_bytes", query.exchanged_bytes},
                    {"slowest_worker", slowest != nullptr ? Json(slowest->id) : Json()},
                    {"slowest_node", slowest != nullptr ? Json(slowest->node) : Json()},
                    {"error", null_if_empty(query.error)},
                    {"session", query.session}});
}

// Each entry is made and printed alone, since a tree of them all takes many times the memory.
template <typename Items, typename Entry>
void append_list(std::string& object, const char* name, const Items& items, Entry entry_of) {
  object.resize(object.find_last_not_of('\n', object.rfind('}') - 1) + 1);
  object += text(",\n  \"{}\": [", name);
  const char* separator = "\n    ";
  for (const auto& item : items)
    object.append(std::exchange(separator, ",\n    ")).append(dump_json(entry_of(item)));
  object += "\n  ]\n}\n";
}

void append_queries(std::string& object, const StoredRun& run) {
  static const KeptQueries none;
  constexpr std::size_t max_whole_text_bytes = std::size_t{64} << 20U;
  constexpr std::size_t cut_text_bytes = 200;
  append_list(object, "queries", (run.kept ? *run.kept : none).queries, [&](const QueryRecord& query) {
    const std::string_view sql = run.kept->texts.at(query.digest);
    Json entry =
        row_of_query(run, query, object.size() < max_whole_text_bytes ? sql : sql.substr(0, cut_text_bytes),
                     name_of_query(run, query));
    entry["workers"] = query.workers;
    Json& shares = entry["worker_shares"] = Json::array();
    for (const std::uint64_t time : query.worker_ms)
      shares.push_back(std::round(1e6 * static_cast<double>(time) /
                                  std::max(static_cast<double>(query.all_workers_ms), 1.0)) /
                       1e6);
    return entry;
  });
}

Json json_of_timing(const Timing& timing, std::size_t failed) {
  return {{"finished", timing.count},
          {"failed", failed},
          {"median_seconds", timing.count > 0 ? Json(timing.median) : Json()},
          {"spread_seconds", timing.count > 1 ? Json(timing.spread) : Json()}};
}

Json json_of_compared(const ComparedQuery& query) {
  Json runs = Json::array();
  for (std::size_t run = 0; run < query.timings.size(); ++run) {
    Json& entry = runs.emplace_back(json_of_timing(query.timings[run], query.failed[run]));
    entry["change"] =
        null_if_empty(std::string(run == 0 ? "" : judge_change(query.timings[0], query.timings[run])));
  }
  return {{"name", query.name}, {"query", query.text}, {"runs", std::move(runs)}};
}

// A spreadsheet runs a cell that begins like a formula, as a comment in SQL does, and cuts one that is too
// long.
std::string csv_cell(const Json& value) {
  constexpr std::size_t max_cell_bytes = 32000;
  if (value.is_null() || (value.is_object() && value.empty())) return {};
  if (value.is_number()) return dump_json(value);
  std::string words =
      (value.is_string() ? value.get<std::string>() : dump_json(value)).substr(0, max_cell_bytes);
  if (words.size() == max_cell_bytes)
    parse_json(dump_json(words)).get_to(words);  // mends a character that was cut
  if (trim(words).find_first_of("=+-@") == 0) words.insert(0, "'");
  const bool is_plain = std::ranges::all_of(
      words, [](char letter) { return is_in_name(letter) || std::strchr("./:-", letter) != nullptr; });
  return is_plain ? words : '"' + join(split(words, '"'), "\"\"") + '"';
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
                                    {"legs", run.proof->legs.size()},
                                    {"failed", run.proof->failed},
                                    {"slow", run.proof->slow},
                                    {"lowest_gbps", run.proof->lowest_gbps},
                                    {"highest_gbps", run.proof->highest_gbps}};
  json["traffic"] = json_of_traffic(run);
  std::string object = dump_json(json, 2);
  append_list(object, "workers", run.workers,
              [&](const RunWorker& worker) { return json_of_worker(worker, report.summary.tally); });
  append_list(object, "repeats", report.summary.repeats, [](const Repeats& repeats) {
    Json entry{{"name", repeats.name}, {"digest", repeats.queries[0]->digest}};
    entry.update(json_of_timing(repeats.timing, repeats.failed));
    return entry;
  });
  append_queries(object, run);
  return object;
}

std::string queries_as_csv(const std::vector<RunReport>& reports) {
  std::string csv = "run";
  for (const Json blank = row_of_query({}, {}, "", ""); const auto& column : blank.items())
    csv += ',' + column.key();
  csv += ",verdict\n";
  for (const auto& [run, summary] : reports) {
    if (!run.kept) continue;
    for (const QueryRecord& query : run.kept->queries) {
      csv += csv_cell(run.folder);
      for (const Json& value :
           row_of_query(run, query, run.kept->texts.at(query.digest), name_of_query(run, query)))
        csv += ',' + csv_cell(value);
      csv += text(",{}\n", summary.verdict);
    }
  }
  return csv;
}

std::string comparison_as_json(const std::vector<RunReport>& reports, const RunComparison& comparison) {
  const Json json{{"version", report_json_version},
                  {"headline", comparison.headline},
                  {"total", json_of_compared(comparison.queries.total).at("runs")},
                  {"not_compared", comparison.not_compared},
                  {"findings", comparison.unreadable}};
  std::string object = dump_json(json, 2);
  append_list(object, "runs", reports, json_of_verdict);
  append_list(object, "differences", comparison.differences, [](const RunDifference& one) {
    return Json{{"topic", one.topic},     {"name", one.name},
                {"first", one.values[0]}, {"second", one.values[1]},
                {"values", one.values},   {"workers", one.workers.empty() ? Json() : Json(one.workers)}};
  });
  append_list(object, "queries", comparison.queries.queries, json_of_compared);
  return object;
}

}  // namespace presto
