// UCX sets up a connection by the kernel's route to the peer's address, whatever the caller's own address is.
#pragma once

#include "common/base/ip_address.hpp"
#include "common/model/inventory.hpp"
#include "common/model/plan.hpp"
#include "common/model/request.hpp"
#include "common/model/route.hpp"

namespace presto {

// Gives every slot the interfaces that `routes` take, and adds to the plan's findings what cannot work.
// `routes` are those to all workers' addresses, this node's too.
void follow_routes(Plan& plan, const PeerRoutes& routes, const Inventory& inventory);

// Where the peers are not known: addresses near each that a slot here could have, as the other nodes' are
// likely to be. `behind_routers` are the networks to which the kernel has a route through a gateway.
std::vector<std::string> likely_peer_addresses(const Plan& plan, const std::vector<Subnet>& behind_routers);

// Whether the slots' addresses are defaults, which may give way to the node's own.
bool addresses_are_defaults(const Request& request, Fabric fabric);

// Whether `other`, the slots of a plan with the node's own address, are worth a second attempt.
bool takes_other_ways(const std::vector<Slot>& other, const std::vector<Slot>& slots);

// Says that the addresses have given way, because of `reason`.
Finding node_address_taken(const std::string& reason);

}  // namespace presto
