#pragma once

#include "helperd/slots/report/query_repeats.hpp"

namespace presto {

// What stands out in a run, with the findings of its launch: a fall-back first, then by severity.
Findings find_in_run(const StoredRun& run, const QueryTally& tally);

Findings without_notes(Findings findings);

}  // namespace presto
