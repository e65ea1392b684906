#pragma once

#include <vector>

#include "common/model/inventory.hpp"
#include "helperd/inventory/net_links.hpp"

namespace presto {

// Sets node_address, and marks the interface that its traffic leaves by as the primary one. `inventory` has
// the net_devices of `links`.
void settle_node_address(Inventory& inventory, const std::vector<Link>& links);

}  // namespace presto
