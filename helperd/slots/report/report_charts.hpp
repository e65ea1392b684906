// The page's pictures, as markup with inline SVG.
#pragma once

#include <string>

#include "helperd/slots/report/stored_run.hpp"

namespace presto {

std::string draw_proof(const ProofSummary& proof);

// A chart for each rail and interface by name, over all nodes. Empty if nothing was counted.
std::string draw_traffic(const std::vector<NodeRecord>& nodes);

}  // namespace presto
