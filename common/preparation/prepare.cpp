#include "common/preparation/prepare.hpp"

#include <algorithm>

#include "common/placement/link_health.hpp"
#include "common/placement/planner.hpp"
#include "common/worker/worker_environment.hpp"

namespace presto {

Plan prepare(Request request, const Inventory& inventory, const Grant& grant, const Site& site,
             const Environment& user) {
  if (request.workers == 0) request.workers = natural_worker_count(request, inventory, grant, site);
  Plan prepared = plan(request, inventory, grant, site);
  prepared.findings += check_grant_size(inventory, grant, request.workers, user);
  for (Slot& slot : prepared.slots) {
    const auto index = static_cast<std::size_t>(slot.index);
    if (!grant.http_ports.empty()) slot.http_port = grant.http_ports.at(index);
    if (!slot.partition_keys.empty())
      keep_to_named_partition(slot, slot_environment(prepared.fabric, slot, site, user), user);
    // Unbound workers keep the CPUs that Slurm, or whoever started them, has bound them to.
    if (request.bind == Bind::off && !grant.bound_cpus.empty())
      slot.cpus = grant.bound_cpus.at(grant.bound_cpus.size() == 1 ? 0 : index);
  }
  const auto widest =
      std::ranges::max_element(prepared.slots, {}, [](const Slot& slot) { return slot.rails.size(); });
  if (widest != prepared.slots.end())
    prepared.findings += check_user_environment(prepared.fabric, *widest, site, user);
  prepared.findings = merge_findings(std::move(prepared.findings));
  if (has_error(prepared.findings)) prepared.slots.clear();
  return prepared;
}

}  // namespace presto
