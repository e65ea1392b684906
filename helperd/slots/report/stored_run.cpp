#include "helperd/slots/report/stored_run.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <tuple>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/record_files/record_files.hpp"
#include "common/system/files.hpp"

namespace presto {
namespace {

template <typename Read>
void read_or_name(StoredRun& run, std::string_view name, Read read) {
  const std::string path = text("{}/{}", run.folder, name);
  try {
    read(path);
  } catch (const std::exception&) {
    run.unreadable += unreadable_run_file(path);
  }
}

// Other users may read the rest of a cluster's run folder.
bool is_private(const std::string& path) {
  return ::access(path.c_str(), R_OK) != 0 && errno == EACCES;
}

void expect_listable(const std::string& folder) {
  if (::access((folder + "/.").c_str(), R_OK | X_OK) != 0) throw std::runtime_error(describe_errno(errno));
}

// The last line of a query tells how it ended.
void read_queries(StoredRun& run) {
  read_or_name(run, queries_file_name, [&](const std::string& path) {
    run.has_private_queries = is_private(path);
    if (!run.has_private_queries) read_kept_queries(path, run.kept.emplace());
  });
  if (!run.kept) return;
  std::vector<QueryRecord>& queries = run.kept->queries;
  std::ranges::reverse(queries);
  std::set<std::string> seen;
  std::erase_if(queries, [&](const QueryRecord& query) { return !seen.insert(query.id).second; });
  std::ranges::sort(queries, {},
                    [](const QueryRecord& query) { return std::tie(query.created_ms, query.id); });
}

void read_counter_files(StoredRun& run, const std::vector<std::string>& names) {
  // The nodes judged whether a failed worker or the record explains idle rails, and left a file if not.
  const bool told_rail_idle = std::ranges::binary_search(names, rail_idle_file_name);
  std::set<std::string> superseded;
  for (const NodeRecord& record : run.records) superseded.insert(counters_file_name(record.node));
  for (const std::string& name : names) {
    if (!name.starts_with("counters-") || !name.ends_with(".json")) continue;
    read_or_name(run, name, [&](const std::string& path) {
      auto usage = parse_json(read_run_file(path)).get<RailUsage>();
      if (usage.node.empty()) throw std::invalid_argument("it names no node");
      if (told_rail_idle) run.idle_rails += find_idle_rails(usage);
      run.idle_rails += find_unstable_rails(usage);
      if (!superseded.contains(name)) run.counters.push_back(std::move(usage));
    });
  }
}

std::vector<RunWorker> join_plan_and_record(const StoredRun& run) {
  std::map<int, RunWorker> by_id;
  if (run.step) {
    for (const Worker& worker : run.step->workers) {
      by_id[worker.id] = {
          .id = worker.id, .node = worker.node, .slot = worker.slot.index, .placed = &worker.slot};
    }
  }
  for (JudgedWorker& judged : judge_data_paths(run.records)) {
    const int id = judged.record->worker;
    by_id[id] = {id, judged.node->node, judged.record->slot, by_id[id].placed, std::move(judged)};
  }
  std::vector<RunWorker> workers;
  for (auto& [id, worker] : by_id) workers.push_back(std::move(worker));
  return workers;
}

[[noreturn]] void refuse_as_no_run(const std::string& message) {
  throw Refusal(
      make_finding(Code::run_file_unreadable, message,
                   "Name the folder that the step's --presto-dir named, once the step has started."));
}

}  // namespace

const RunWorker* StoredRun::find_worker(int id) const {
  const auto found = std::ranges::lower_bound(workers, id, {}, &RunWorker::id);
  return found != workers.end() && found->id == id ? &*found : nullptr;
}

Fabric StoredRun::fabric() const {
  if (step) return step->fabric;
  if (!records.empty()) return records[0].fabric;
  return counters.empty() ? Fabric::off : counters[0].fabric;
}

std::vector<std::string> StoredRun::node_names() const {
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  for (const RunWorker& worker : workers) {
    if (seen.insert(worker.node).second) names.push_back(worker.node);
  }
  return names;
}

StoredRun read_stored_run(const std::string& folder) {
  try {
    expect_listable(folder);
  } catch (const std::exception& fault) {
    refuse_as_no_run(text("cannot read the run folder {}: {}", folder, fault.what()));
  }
  const std::vector<std::string> names = list_folder(folder);
  const auto holds = [&](std::string_view name) { return std::ranges::binary_search(names, name); };
  StoredRun run;
  run.folder = folder;
  run.refused = !holds(step_file_name) && holds(refusal_file_name);
  run.recorded = holds(record_folder_name);
  read_or_name(run, run.refused ? refusal_file_name : step_file_name,
               [&](const std::string& path) { run.step = parse_step_file(read_run_file(path)); });
  if (run.recorded) {
    read_or_name(run, record_folder_name, [&](const std::string& path) {
      expect_listable(path);
      const RecordListing listing = list_records(path);
      run.record_files.insert(listing.nodes.begin(), listing.nodes.end());
      StoredRecords stored = read_node_records(path, listing.nodes);
      run.records = std::move(stored.nodes);
      for (NodeRecord& record : run.records) record.has_end_mark = listing.ended.contains(record.node);
      run.unreadable += std::move(stored.findings);
    });
  }
  run.has_private_cluster = is_private(folder + "/cluster.json");
  if (holds("cluster.json") && !run.has_private_cluster) {
    read_or_name(run, "cluster.json", [&](const std::string& path) {
      parse_json(read_run_file(path)).value("faults", Json()).get_to(run.cluster_faults);
    });
  }
  if (!real_path(text("{}/{}", folder, lost_coordinator_mark)).empty() &&
      run.cluster_faults.value_or(Findings{}).empty()) {
    run.cluster_faults = Findings{make_finding(
        Code::server_ended, "the coordinator ended before the cluster was stopped", "See its log.")};
  }
  read_counter_files(run, names);
  run.workers = join_plan_and_record(run);
  if (holds("proof.json")) {
    read_or_name(run, "proof.json", [&](const std::string& path) {
      std::ifstream file = open_run_file(path);
      run.proof = summarize_proof(file, run.step ? run.step->workers : std::vector<Worker>{});
    });
  }
  if (holds(queries_file_name)) read_queries(run);
  if (!holds(step_file_name) && !run.refused && !run.recorded && run.counters.empty() && !run.proof &&
      !run.kept) {
    refuse_as_no_run(
        text("{}/{} is absent, and the folder holds nothing else of a run", folder, step_file_name));
  }
  return run;
}

}  // namespace presto
