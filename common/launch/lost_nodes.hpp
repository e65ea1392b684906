#pragma once

#include "common/launch/leader.hpp"
#include "common/launch/node_exchange.hpp"

namespace presto {

// Why a fence failed, as one error. `address_of` gives an address of a node, or nothing where none is known.
Findings explain_lost_nodes(const Attendance& attendance, const LaunchPlace& place, NodeServices& services,
                            const std::function<std::string(int node)>& address_of);

}  // namespace presto
