// What differs between runs. Workers are paired by their ids.
#pragma once

#include <string>
#include <vector>

#include "helperd/slots/report/query_repeats.hpp"

namespace presto {

struct RunDifference {
  std::string topic;  // "transports", "versions", "image", "ucx", "config", "session" or "placement"
  std::string name;
  std::vector<std::string> values;  // for each run, as it may be shown: a secret is hidden
  std::vector<int> workers;         // empty: all that the runs share, or the step as a whole
};

struct RunComparison {
  std::vector<std::string> names;  // the folders, without the path that they share
  std::string headline;            // which run was the fastest
  QueryComparison queries;
  std::vector<RunDifference> differences;
  std::vector<std::string> not_compared;  // topics of which a run does not tell everything
  Findings unreadable;
};

// Reads the servers' rendered config from the folders.
RunComparison compare_runs(const std::vector<const StoredRun*>& runs);

inline constexpr const char* compared_legend =
    "Each time is a median, with the spread of the repeats and the change from the first run. A change is "
    "called "
    "faster or slower where it exceeds the spread of 3 or more repeats.";

// "1.20 s (30.0 ms) -25%, faster"
std::string describe_compared(const ComparedQuery& query, std::size_t run);

}  // namespace presto
