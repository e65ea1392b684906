// Links that are up but degraded: PCIe links that trained too low, and ports that flap or count errors.
#pragma once

#include <vector>

#include "common/base/environment.hpp"
#include "common/model/inventory.hpp"
#include "common/model/plan.hpp"
#include "common/model/site.hpp"

namespace presto {

// For just the GPUs and rails that these slots use.
Findings judge_links(const Inventory& inventory, const std::vector<Slot>& slots);

// For every GPU and RDMA port that a worker could get.
Findings judge_links_of_node(const Inventory& inventory, const Site& site);

// Leaves the slot only the partition keys that UCX_IB_PKEY allows, in `ours` or else in `user`.
void keep_to_named_partition(Slot& slot, const Environment& ours, const Environment& user);

}  // namespace presto
