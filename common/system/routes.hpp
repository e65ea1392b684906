// Asks the kernel about routes, in the caller's network namespace. No packet is sent.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/model/route.hpp"

namespace presto {

// `address` is numeric. Nothing if there is no route. Throws std::system_error if the kernel cannot be asked.
std::optional<Route> route_to(const std::string& address);

// Every interface that a connection to one of `addresses` can leave by: several where a route has several
// next hops. Addresses without a route are added to `unrouted`. Throws likewise.
std::vector<std::string> devices_toward(const std::vector<std::string>& addresses,
                                        std::vector<std::string>& unrouted);

}  // namespace presto
