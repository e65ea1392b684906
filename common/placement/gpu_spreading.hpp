#pragma once

#include <vector>

#include "common/placement/partial_plan.hpp"

namespace presto {

// Chooses one of `usable` for each slot: beside granted cores, then spread over NUMA nodes, then over rails.
// GPUs go by their place in Inventory.gpus, and come back in that order.
std::vector<int> spread_gpus(const PartialPlan& partial, const IdSet& usable);

}  // namespace presto
