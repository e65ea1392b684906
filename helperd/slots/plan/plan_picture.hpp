#pragma once

#include <string>

#include "common/model/inventory.hpp"
#include "common/model/plan.hpp"

namespace presto {

// Sockets hold NUMA nodes, which hold PCI switches, in which each slot stands between its GPU and its rails.
std::string render_plan_svg(const Inventory& inventory, const Plan& plan, const std::string& title);

}  // namespace presto
