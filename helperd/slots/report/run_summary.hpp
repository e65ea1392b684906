// A run in a few lines, whatever its size. The text, the JSON and the page all begin with these.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "helperd/slots/report/query_repeats.hpp"

namespace presto {

struct RunSummary {
  std::string verdict;   // "on-fabric", "no-exchange", "fell-back", "failed", "unknown" or "refused"
  std::string headline;  // the verdict as a sentence
  std::string state;     // "running", "ended" or "unknown"
  std::string identity;  // which step, and how large
  std::vector<std::pair<std::string, std::string>> figures;
  Findings findings;
  std::vector<Repeats> repeats;
  QueryTally tally;

  bool is_sound() const { return verdict == "on-fabric" || verdict == "no-exchange"; }
};

RunSummary summarize_run(const StoredRun& run);

}  // namespace presto
