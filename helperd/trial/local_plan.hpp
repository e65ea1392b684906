#pragma once

#include "common/preparation/prepare.hpp"

namespace presto {

// prepare(), with the kernel's routes, for the commands that know no other node's addresses. It asks for the
// routes to the addresses next to the slots' own. A recorded inventory has no routes.
Plan local_plan(const Request& request, const Inventory& inventory, const Grant& grant, const Site& site,
                const Environment& user);

}  // namespace presto
