// Storage and front-end cards of the fabric's own model that sit among the fabric's cards.
#pragma once

#include <string>
#include <vector>

#include "common/placement/port_evidence.hpp"

namespace presto {

// Sets PortEvidence::extra. The faults must be known by then.
void mark_extra_ports(std::vector<PortEvidence>& all, std::size_t gpus);

// For people.
std::string describe_extra(PortExtra extra);

// Those of `rails` at the few GPUs or sockets that have more than the others, where nothing shows that they
// all lead to one network. One of them may be an extra port that looks like any other.
PortList crowded_ports(const PortList& rails, bool by_switch);

bool shares_ip_network(const PortEvidence& evidence, const PortList& others);

}  // namespace presto
