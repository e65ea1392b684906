// Words a suspect as a finding: what its legs showed, and the likeliest remedy.
#pragma once

#include "common/proof/suspects.hpp"

namespace presto {

// `round` is the one whose counters count.
Finding blame_for_failure(const Suspect& suspect, const std::vector<ProofNode>& nodes,
                          const RoundResult& round);

// Nothing if all legs within the node have passed. Only in a step of one node are the rails' counters theirs.
Findings blame_within_node(const ProofNode& node, const NodeResult& result, bool is_only_node);

Finding blame_for_slowness(const Suspect& suspect, const std::vector<ProofNode>& nodes, double usual_gbps);

// Gives the finding the nodes as its place, and with `rails` also those rails of the first node and their
// slots.
Finding place_finding(Finding finding, const std::vector<const ProofNode*>& nodes,
                      const std::vector<std::string>& rails);

}  // namespace presto
