// All that can be read of a run folder.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/record/fall_backs.hpp"
#include "common/record/query_record.hpp"
#include "common/step/rail_usage.hpp"
#include "common/step/step_file.hpp"
#include "helperd/slots/report/proof_summary.hpp"

namespace presto {

// A worker as the plan and as the record know it. Either may be missing.
struct RunWorker {
  int id = 0;
  std::string node;
  int slot = 0;
  const Slot* placed = nullptr;
  JudgedWorker judged;

  const WorkerRecord* record() const { return judged.record; }
};

// It points into itself, so it is moved but not copied.
struct StoredRun {
  StoredRun() = default;
  StoredRun(StoredRun&&) = default;

  std::string folder;
  std::optional<StepRecord> step;
  bool refused = false;
  bool recorded = false;
  std::set<std::string> record_files;  // by node, the damaged ones too
  std::vector<NodeRecord> records;
  std::vector<RailUsage> counters;  // of the nodes that have no record
  Findings idle_rails;
  std::optional<ProofSummary> proof;
  std::optional<Findings> cluster_faults;  // of a cluster that was stopped by us: what had failed by then
  std::optional<KeptQueries> kept;         // each query once, in the order of their starts
  bool has_private_cluster = false;        // whose faults this user may not read
  bool has_private_queries = false;        // that this user may not read
  Findings unreadable;
  std::vector<RunWorker> workers;  // by id

  const RunWorker* find_worker(int id) const;
  Fabric fabric() const;
  bool is_java() const { return step && step->engine == Engine::java; }
  std::vector<std::string> node_names() const;  // in the step's order
};

// Throws Refusal if the folder holds nothing of a run.
StoredRun read_stored_run(const std::string& folder);

}  // namespace presto
