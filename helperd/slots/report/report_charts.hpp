// The page's pictures, as markup with inline SVG.
#pragma once

#include <string>

#include "helperd/slots/report/stored_run.hpp"

namespace presto {

std::string draw_proof(const ProofSummary& proof);

// A chart over time for each rail and interface by name, and two for the GPUs. Empty if nothing was counted.
std::string draw_over_time(const StoredRun& run);

}  // namespace presto
