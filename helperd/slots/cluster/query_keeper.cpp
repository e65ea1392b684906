#include "helperd/slots/cluster/query_keeper.hpp"

#include <fcntl.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <set>
#include <thread>
#include <tuple>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/record_files/record_files.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/files.hpp"
#include "helperd/client/dialer.hpp"
#include "helperd/command/command.hpp"
#include "helperd/slots/cluster/child_process.hpp"
#include "helperd/slots/cluster/cluster_stop.hpp"

namespace presto {
namespace {

constexpr std::chrono::milliseconds keeper_tick{25};
constexpr std::chrono::milliseconds shortest_query_pause{500};
constexpr std::chrono::milliseconds longest_query_pause{5000};
constexpr std::chrono::seconds query_call_time{10};
constexpr std::chrono::seconds query_round_time{20};
// From here on, a query is kept without its workers' times and with only the start of a new text.
constexpr off_t full_queries_bytes = off_t{64} << 20U;
constexpr off_t max_queries_bytes = off_t{128} << 20U;
constexpr std::size_t brief_text_bytes = 200;

class QueryKeeper {
 public:
  explicit QueryKeeper(const ClusterRecord& record)
      : server_(record.server),
        dialer_(value_of(parse_environment(environ), "SLURMD_NODENAME") == record.coordinator_node
                    ? std::nullopt
                    : read_gate(record.folder)),
        file_(::open(record.path(queries_file_name).c_str(), O_WRONLY | O_APPEND | O_NONBLOCK | O_CLOEXEC)) {
    if (!file_) throw std::runtime_error(describe_errno(errno));
    for (const StepRecord step = workers_step_record(record).value_or(StepRecord{});
         const Worker& worker : step.workers)
      worker_of_node_id_[worker.node_id] = worker.id;
    KeptQueries kept;
    try {
      read_kept_queries(record.path(queries_file_name), kept);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a damaged line is fetched again
    }
    for (const QueryRecord& query : kept.queries) settled_.insert(query.id);
    for (const auto& [digest, sql] : kept.texts) told_texts_.insert(digest);
  }

  // Returns how many queries the coordinator lists. Throws std::exception.
  std::size_t keep_new_queries(bool running_too) {
    // A tenth as long as the list of /v1/query.
    const Json states = ask_for_list(
        "queryState?includeAllQueries=true&queryTextSizeLimit=1&excludeResourceGroupPathInfo=true");
    std::set<std::string> wanted;
    for (const Json& entry : states) {
      const bool has_ended = entry.at("queryState") == "FINISHED" || entry.at("queryState") == "FAILED";
      const auto& id = entry.at("queryId").get_ref<const std::string&>();
      if ((has_ended || running_too) && !settled_.contains(id)) wanted.insert(id);
    }
    const Deadline deadline(query_round_time);
    std::erase_if(wanted, [&](const std::string& id) { return !deadline.passed() && keep_in_full(id); });
    // The short list is not in Presto's manual, so a release may leave ended queries out of it.
    const bool wants_all = running_too && settled_.empty();
    if (wanted.empty() && !wants_all) return states.size();
    for (const Json& entry : ask_for_list("query")) {
      if (wants_all || wanted.contains(entry.value("queryId", ""))) keep(entry, true);
    }
    return states.size();
  }

  // A line is written whole or not at all. Throws std::exception.
  void append(const std::string& line) const {
    const off_t size = ::lseek(file_.get(), 0, SEEK_END);
    if (write_all(file_.get(), line)) return;
    const std::string why = describe_errno(errno);
    std::ignore = ::ftruncate(file_.get(), size);
    throw std::runtime_error(why);
  }

 private:
  CallResult ask(const std::string& path) {
    return dialer_.ask({.url = text("{}/v1/{}", server_, path), .time = query_call_time});
  }

  Json ask_for_list(const std::string& path) {
    const CallResult result = ask(path);
    if (!result.failure.empty())
      throw std::runtime_error("the coordinator did not answer: " + result.failure);
    if (result.status != 200)
      throw std::runtime_error(text("the coordinator answered with HTTP status {}", result.status));
    Json list = parse_presto_json(result.body);
    if (!list.is_array()) throw std::runtime_error("the coordinator listed no queries");
    return list;
  }

  // The answer tells of every task, so for thousands of workers it may be too long. To try that for each
  // query would slow the coordinator down.
  bool keep_in_full(const std::string& id) {
    constexpr int queries_skipped_after_failure = 16;
    constexpr int most_looks = 8;
    queries_to_skip_ = std::max(queries_to_skip_ - 1, 0);
    if (queries_to_skip_ > 0) return false;
    const CallResult result = ask("query/" + id);
    if (!result.failure.empty()) queries_to_skip_ = queries_skipped_after_failure;
    if (!result.failure.empty() || result.status != 200) return false;
    Json info;
    try {
      info = parse_presto_json(result.body);
    } catch (const std::exception&) {
      return false;
    }
    // The tasks' last figures come a moment after the query's end. A later line replaces an earlier one.
    const int looks = ++looks_[id];
    const bool is_settled = info.value("finalQueryInfo", true) || looks == most_looks;
    if (is_settled || looks == 1) keep(info, is_settled);
    return true;
  }

  void keep(const Json& info, bool is_settled) {
    QueryRecord query = query_of_presto(info, worker_of_node_id_);
    const off_t size = ::lseek(file_.get(), 0, SEEK_END);
    if (size >= max_queries_bytes)
      throw std::runtime_error(
          text("{} has reached its limit of {} MiB", queries_file_name, max_queries_bytes >> 20U));
    if (size >= full_queries_bytes) {
      query.query.resize(std::min(query.query.size(), brief_text_bytes));
      query.workers.clear();
      query.worker_ms.clear();
    }
    if (told_texts_.contains(query.digest)) query.query.clear();
    append(render_query_line(query));
    told_texts_.insert(query.digest);
    if (!is_settled) return;
    settled_.insert(query.id);
    looks_.erase(query.id);
  }

  std::string server_;
  Dialer dialer_;
  Descriptor file_;
  std::map<std::string, int> worker_of_node_id_;
  std::set<std::string> settled_;  // ids
  std::map<std::string, int> looks_;
  std::set<std::string> told_texts_;  // digests
  int queries_to_skip_ = 0;
};

// The report must know of it even if no `down` follows. The job's end takes the gate along, and is no fault.
void mark_lost_coordinator(const ClusterRecord& record) {
  const ServerStep gate(record, ServerStep::Of::gate);
  for (const Deadline job_end(std::chrono::seconds(1)); !job_end.passed();
       std::this_thread::sleep_for(keeper_tick)) {
    if (!gate.is_running() || read_cluster_file(record.folder).state != "up") return;
  }
  const Descriptor mark(
      ::open(record.path(lost_coordinator_mark).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
}

// A long list is asked for less often, to spare the coordinator. A round that fails is made up for by the
// next, and the last one tells why if it fails too.
int keep_queries_while_up(const Invocation& invocation) {
  const ClusterRecord record = read_cluster_file(invocation.get("dir", "."));
  QueryKeeper keeper(record);
  hold_stop_signals();
  const ServerStep coordinator(record, ServerStep::Of::coordinator);
  // A signal to the job only ends the pause, since the coordinator has a moment left.
  while (coordinator.is_running()) {
    std::chrono::milliseconds pause = 2 * shortest_query_pause;
    try {
      pause = std::chrono::milliseconds(keeper.keep_new_queries(false) / 4);
      ::utimes(record.path(queries_file_name).c_str(), nullptr);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    }
    const Deadline next(std::clamp(pause, shortest_query_pause, longest_query_pause));
    while (!next.passed() && coordinator.is_running() && take_stop_signal() == 0)
      std::this_thread::sleep_for(keeper_tick);
  }
  mark_lost_coordinator(record);
  return exit_fine;
}

const CommandRegistration keep_queries_registration({
    .name = "cluster keep-queries",
    .summary = "Copy a cluster's queries into its run folder while it is up. run and up start this.",
    .arguments = {{"dir", "DIR", "The cluster's run folder."}},
    .run = keep_queries_while_up,
});

Finding queries_not_written(const ClusterRecord& record, const std::string& why) {
  return make_finding(Code::record_not_saved,
                      text("cannot write {}: {}", record.path(queries_file_name), why),
                      "Keep the run folder in place and writable, with free space.");
}

}  // namespace

Findings make_time_to_keep_queries(Properties& config) {
  constexpr const char* key = "query.min-expire-age";
  constexpr std::uint64_t minute_us = 60000000;
  if (parse_presto_amount(config.get(key).value_or("")).value_or(minute_us) >= minute_us) return {};
  config.set(key, "1m");
  return {make_finding(Code::queries_incomplete,
                       text("{} is raised to 1m, as queries could be forgotten before they are kept", key))};
}

void start_keeping_queries(const ClusterRecord& record, const Environment& environment) {
  if (!Descriptor(
          ::open(record.path(queries_file_name).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)))
    throw Refusal(queries_not_written(record, describe_errno(errno)));
  start_child({real_path("/proc/self/exe"), "cluster", "keep-queries", "--dir", record.folder},
              {environment, ChildOptions::Group::own_session, "/dev/null", true});
}

Findings keep_last_queries(const ClusterRecord& record) {
  if (::access(record.path(queries_file_name).c_str(), F_OK) != 0) return {};
  try {
    QueryKeeper keeper(record);
    // Each round that works sets the file's time. A coordinator may forget a query after a minute.
    const auto gap = std::chrono::duration_cast<std::chrono::seconds>(
        std::filesystem::file_time_type::clock::now() -
        std::filesystem::last_write_time(record.path(queries_file_name)));
    std::string fault =
        gap > std::chrono::minutes(2) ? text("none was collected for the last {} s", gap.count()) : "";
    try {
      keeper.keep_new_queries(true);
    } catch (const std::exception& failure) {
      fault = failure.what();
    }
    keeper.append(render_closing_line(fault));
    return {};
  } catch (const std::exception& failure) {
    return {queries_not_written(record, failure.what())};
  }
}

}  // namespace presto
