#include "helperd/trial/local_plan.hpp"

#include "common/placement/peer_routes.hpp"
#include "common/system/routes.hpp"

namespace presto {

Plan local_plan(const Request& request, const Inventory& inventory, const Grant& grant, const Site& site,
                const Environment& user) {
  Plan plan = prepare(request, inventory, grant, site, user);
  if (inventory.recorded || plan.fabric == Fabric::off) return plan;
  std::vector<std::string> addresses = likely_peer_addresses(plan, networks_behind_routers());
  std::ranges::move(distinct_addresses(plan.slots), std::back_inserter(addresses));
  PeerRoutes routes = routes_to(addresses);
  routes.unrouted.clear();
  follow_routes(plan, routes, inventory);
  return plan;
}

}  // namespace presto
