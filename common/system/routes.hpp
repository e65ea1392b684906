// Asks the kernel about routes, in the caller's network namespace. No packet is sent.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/ip_address.hpp"
#include "common/model/route.hpp"

namespace presto {

// `address` is numeric. Nothing if there is no route. Throws std::system_error if the kernel cannot be asked.
std::optional<Route> route_to(const std::string& address);

// Throws likewise.
PeerRoutes routes_to(const std::vector<std::string>& addresses);

// Those with a route of their own through a gateway, in any table. Throws likewise.
std::vector<Subnet> networks_behind_routers();

}  // namespace presto
