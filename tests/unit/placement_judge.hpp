// The rules of docs/placement.md, stated once more and without the planner's code.
#pragma once

#include <string>
#include <vector>

#include "common/placement/planner.hpp"

namespace presto::test {

// A line for each rule that the plan breaks. The request names no rails or addresses. Which ports
// are the fabric is taken from the plan, and judged by those who know the machine.
std::vector<std::string> broken_rules(const Request& request, const Inventory& inventory, const Grant& grant,
                                      const Plan& plan);

}  // namespace presto::test
