#include "common/record/query_record.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <ctime>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/record/secrets.hpp"
#include "common/record/ucx_log.hpp"

namespace presto {

PRESTO_JSON_FIELDS(QueryRecord, id, state, type, client_info, digest, query, error, error_type, session,
                   created_ms, elapsed_us, queued_us, planning_us, cpu_us, peak_memory_bytes, read_bytes,
                   exchanged_bytes, workers, worker_ms, all_workers_ms, median_worker_ms)

namespace {

constexpr int query_line_version = 1;
constexpr std::size_t max_session_entries = 64;
constexpr std::size_t max_told_bytes = 300;

// Null where the path leads nowhere: which fields an answer has depends on the query and on the release.
const Json& field_at(const Json& json, std::initializer_list<const char*> path) {
  static const Json absent;
  const Json* found = &json;
  for (const char* key : path) {
    const auto inner = found->find(key);
    if (inner == found->end()) return absent;
    found = &*inner;
  }
  return *found;
}

std::string words_at(const Json& json, std::initializer_list<const char*> path) {
  const Json& found = field_at(json, path);
  return found.is_string() ? printable(found.get_ref<const std::string&>(), max_told_bytes) : "";
}

// FNV-1a, which unlike std::hash is the same in every build.
std::string digest_of(std::string_view sql) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char letter : sql) hash = (hash ^ letter) * 0x100000001b3;
  return text("{:016x}", hash);
}

std::map<std::string, std::string> session_of(const Json& session) {
  std::map<std::string, std::string> entries;
  const auto add = [&](const std::string& name, const Json& value) {
    if (value.is_string() && entries.size() < max_session_entries)
      entries[printable(name, max_told_bytes)] = unless_secret(name, words_at(value, {}));
  };
  for (const char* name : {"catalog", "schema"}) add(name, field_at(session, {name}));
  for (const auto& entry : field_at(session, {"systemProperties"}).items()) add(entry.key(), entry.value());
  for (const auto& catalog : field_at(session, {"catalogProperties"}).items()) {
    for (const auto& entry : catalog.value().items()) add(catalog.key() + '.' + entry.key(), entry.value());
  }
  return entries;
}

void add_task_times(const Json& stage, std::map<std::string, std::uint64_t>& nanoseconds_by_node_id) {
  for (const Json& task : field_at(stage, {"latestAttemptExecutionInfo", "tasks"})) {
    const Json& time = field_at(task, {"stats", "totalScheduledTimeInNanos"});
    if (time.is_number_unsigned())
      nanoseconds_by_node_id[words_at(task, {"nodeId"})] += time.get<std::uint64_t>();
  }
  for (const Json& inner : field_at(stage, {"subStages"})) add_task_times(inner, nanoseconds_by_node_id);
}

void add_worker_times(QueryRecord& query, const Json& stage,
                      const std::map<std::string, int>& worker_of_node_id) {
  std::map<std::string, std::uint64_t> by_node_id;
  add_task_times(stage, by_node_id);
  std::vector<std::pair<std::uint64_t, int>> times;
  for (const auto& [node_id, nanoseconds] : by_node_id) {
    if (worker_of_node_id.contains(node_id))
      times.emplace_back(nanoseconds / 1000000, worker_of_node_id.at(node_id));
  }
  std::ranges::sort(times, std::greater());
  for (const auto& [milliseconds, worker] : times) {
    query.all_workers_ms += milliseconds;
    if (query.workers.size() == listed_workers(times.size())) continue;
    query.workers.push_back(worker);
    query.worker_ms.push_back(milliseconds);
  }
  if (!times.empty()) query.median_worker_ms = times[times.size() / 2].first;
}

}  // namespace

std::optional<std::uint64_t> parse_presto_amount(std::string_view amount) {
  static const std::map<std::string_view, double> units{
      {"ns", 1e-3},   {"us", 1},      {"ms", 1e3},   {"s", 1e6},     {"m", 6e7},
      {"h", 3.6e9},   {"d", 8.64e10}, {"B", 1},      {"kB", 0x1p10}, {"MB", 0x1p20},
      {"GB", 0x1p30}, {"TB", 0x1p40}, {"PB", 0x1p50}};
  const std::string number(amount.substr(0, amount.find_first_not_of("0123456789.")));
  const auto unit = units.find(trim(amount.substr(number.size())));
  if (number.empty() || unit == units.end()) return std::nullopt;
  return static_cast<std::uint64_t>(
      std::min(std::round(std::strtod(number.c_str(), nullptr) * unit->second), 1e18));
}

std::int64_t parse_utc_ms(const std::string& time) {
  std::tm parts{};
  const char* rest = ::strptime(time.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return 0;
  return ::timegm(&parts) * 1000 +
         (*rest == '.' ? parse_integer(std::string_view(rest + 1).substr(0, 3)).value_or(0) : 0);
}

QueryRecord query_of_presto(const Json& info, const std::map<std::string, int>& worker_of_node_id) {
  const auto amount = [&](const char* name) {
    return parse_presto_amount(words_at(info, {"queryStats", name}));
  };
  const std::string_view sql = trim(info.at("query").get_ref<const std::string&>());
  QueryRecord query{.id = info.at("queryId"),
                    .state = info.at("state"),
                    .type = words_at(info, {"queryType"}),
                    .client_info = words_at(info, {"session", "clientInfo"}),
                    .digest = digest_of(sql),
                    .query = std::string(sql),
                    .error = words_at(info, {"errorCode", "name"}),
                    .error_type = words_at(info, {"errorCode", "type"}),
                    .session = session_of(field_at(info, {"session"})),
                    .created_ms = parse_utc_ms(words_at(info, {"queryStats", "createTime"})),
                    .elapsed_us = amount("elapsedTime").value_or(0),
                    .queued_us = amount("queuedTime"),
                    .planning_us = amount("totalPlanningTime"),
                    .cpu_us = amount("totalCpuTime"),
                    .peak_memory_bytes = amount("peakTotalMemoryReservation"),
                    .read_bytes = amount("rawInputDataSize"),
                    .exchanged_bytes = amount("shuffledDataSize")};
  if (!query.error.empty()) query.error += ": " + words_at(info, {"failureInfo", "message"});
  // Presto rounds a duration, as in "1.50m". The two moments are finer from a second on, unless the clock was
  // set.
  const std::int64_t between_us =
      (parse_utc_ms(words_at(info, {"queryStats", "endTime"})) - query.created_ms) * 1000;
  const auto told_us = static_cast<std::int64_t>(query.elapsed_us);
  if (told_us >= 1000000 && std::abs(between_us - told_us) <= told_us / 100)
    query.elapsed_us = static_cast<std::uint64_t>(between_us);
  add_worker_times(query, field_at(info, {"outputStage"}), worker_of_node_id);
  return query;
}

std::string render_query_line(const QueryRecord& query) {
  Json line{{"version", query_line_version}};
  to_json(line, query);
  return dump_json(line) + '\n';
}

std::string render_closing_line(const std::string& fault) {
  return dump_json({{"version", query_line_version}, {"closed", true}, {"fault", fault}}) + '\n';
}

void KeptQueries::add_line(std::string_view line) {
  const Json json = parse_json(line);
  if (json.at("version") != query_line_version)
    throw std::invalid_argument(text("its version is not {}, which this release reads", query_line_version));
  if (json.contains("closed")) {
    if (closing_fault != "") closing_fault = json.value("fault", "");
    return;
  }
  auto query = json.get<QueryRecord>();
  if (query.id.empty() || query.workers.size() != query.worker_ms.size())
    throw std::invalid_argument("a line is no query");
  if (std::string& known = texts[query.digest]; known.size() < query.query.size()) known = query.query;
  std::string().swap(query.query);
  queries.push_back(std::move(query));
}

}  // namespace presto
