#pragma once

#include <vector>

#include "common/model/request.hpp"
#include "common/step/node_report.hpp"

namespace presto {

// Every node's findings and those that only the whole step shows, merged. The step may start if none is an
// error. No I/O.
// `is_proven`: the fabric proof follows, so nothing need be refused on suspicion.
Findings judge_step(const Request& request, const std::vector<NodeReport>& reports, bool is_proven = false);

// For a step of several workers: turns the planner's warnings of addresses that peers cannot use into errors.
void refuse_unreachable_addresses(Findings& findings, Fabric fabric, bool has_other_nodes, bool is_proven);

// An error if that may be why a probe has crashed: the workers of only some nodes keep to their routes.
Findings compare_route_keeping(const std::vector<NodeReport>& reports);

// The same findings, naming `node` as their place.
Findings at_node(Findings findings, const std::string& node);

// What the user is shown of merged findings: a screenful, and a count of the rest.
inline constexpr std::size_t max_findings_shown = 12;
Findings abridge_findings(Findings merged);

}  // namespace presto
