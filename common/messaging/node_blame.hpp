// Which nodes a step's findings are the fault of, as opposed to its options, its config or the whole fabric.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/model/finding.hpp"

namespace presto {

using NodeNames = std::vector<std::string>;

// Whether no other node would do better, wherever the fault was seen.
bool is_fault_of_request(Code code);

// Whether it tells of a node's hardware or services, even if all nodes have it.
bool is_fault_of_machine(Code code);

// Whether it is about the way between its two nodes, either of which may be sound.
bool is_about_link(const Finding& finding);

// The errors, each with the nodes without which it would go away: of a link, one end. None if an error is
// not that of particular nodes, or if none of the step's `nodes` is above suspicion.
Findings errors_of_some_nodes(const Findings& findings, const NodeNames& nodes);

// The errors and warnings among these lines, as render_findings() wrote them. Slots stay in the message.
Findings findings_in_lines(const std::string& lines,
                           const std::function<NodeNames(const std::string&)>& names_in_list);

// Sorted, and each once.
NodeNames nodes_named_by(const Findings& findings);

// In the order of `nodes`.
NodeNames nodes_without(NodeNames nodes, NodeNames others);

// Whether the daemons of its nodes should hear of it, in a step of that many.
bool is_evidence_against_nodes(const Finding& finding, std::size_t nodes_of_step);

// The note that follows a refusal. `options` are those that `command` needs to do without `blamed`.
Finding way_past_nodes(const NodeNames& blamed, std::size_t others, const std::string& command,
                       const std::string& options);

}  // namespace presto
