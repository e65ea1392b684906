// What differs between two runs. Workers are paired by their ids.
#pragma once

#include <string>
#include <vector>

#include "helperd/slots/report/stored_run.hpp"

namespace presto {

struct RunDifference {
  std::string topic;  // "transports", "versions", "image", "ucx", "config" or "placement"
  std::string name;
  std::string first;  // as it may be shown: a secret is hidden
  std::string second;
  std::vector<int> workers;  // empty: all that both runs have, or the step as a whole
};

struct RunComparison {
  std::vector<RunDifference> differences;
  std::vector<std::string> not_compared;  // topics of which a run does not tell everything
  Findings unreadable;
};

// Reads the servers' rendered config from both folders.
RunComparison compare_runs(const StoredRun& first, const StoredRun& second);

}  // namespace presto
