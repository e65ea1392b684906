// The folder `record` of a run folder: NODE.json from each node, and NODE.JOB.STEP.ended once its workers are
// gone. And the queries of a cluster, beside it.
#pragma once

#include <fstream>
#include <set>
#include <string>
#include <vector>

#include "common/model/finding.hpp"
#include "common/record/node_record.hpp"
#include "common/record/query_record.hpp"
#include "common/run_folder/run_folder.hpp"

namespace presto {

// In a cluster's run folder, if its coordinator has ended while it was up.
inline constexpr const char* lost_coordinator_mark = "ended/coordinator";

// Replaces the node's file, or leaves the old one whole. False, with errno set, on failure.
bool save_node_record(int record_folder, const NodeRecord& record);

struct RecordListing {
  std::vector<std::string> nodes;  // that have a record
  std::set<std::string> ended;     // the nodes whose workers are gone
};
RecordListing list_records(const std::string& record_folder);

struct StoredRecords {
  std::vector<NodeRecord> nodes;
  Findings findings;  // one for each file that cannot be read
};
StoredRecords read_node_records(const std::string& record_folder, const std::vector<std::string>& nodes);

// Adds the lines of queries.jsonl, but for a last one that is not yet whole. Throws std::exception if the
// file is unreadable, or at its end if a line was damaged.
void read_kept_queries(const std::string& path, KeptQueries& kept);

// In a catch block: says that `path` cannot be read, and why.
Finding unreadable_run_file(const std::string& path);

// For one that is too large to hold whole. Throws std::exception if it is unreadable or no regular file.
std::ifstream open_run_file(const std::string& path);

// Throws std::exception if the file is unreadable or larger than any that a step writes.
std::string read_run_file(const std::string& path);

}  // namespace presto
