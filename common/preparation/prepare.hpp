#pragma once

#include "common/base/environment.hpp"
#include "common/model/plan.hpp"
#include "common/model/request.hpp"
#include "common/model/site.hpp"
#include "common/placement/grant.hpp"

namespace presto {

// The one way from a request to a node's finished plan. The plugin, `plan`, `exec`, `check` and `fabric` all
// call it, so they cannot disagree. `user` is the environment that the workers would start from. A request
// without a number of workers gets the natural one. No I/O.
Plan prepare(Request request, const Inventory& inventory, const Grant& grant, const Site& site,
             const Environment& user);

}  // namespace presto
