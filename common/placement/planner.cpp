#include "common/placement/planner.hpp"

#include "common/model/options.hpp"
#include "common/model/ports.hpp"
#include "common/placement/draft.hpp"
#include "common/placement/link_health.hpp"

namespace presto {
namespace {

void make_slots(Draft& draft) {
  if (draft.request.workers < 1) {
    throw Refusal(
        make_finding(Code::option_invalid, "the number of workers is not given", "Add --presto-workers=N."));
  }
  const Request request = with_workers(draft.request, draft.request.workers);
  for (int index = 0; index < request.workers; ++index) {
    draft.plan.slots.push_back(
        {.index = index, .http_port = request.base_port ? *request.base_port + port_stride * index : 0});
  }
}

void note_partition_keys(Draft& draft) {
  for (const RdmaPort& port : draft.inventory.rdma_ports) {
    if (draft.plan.fabric != Fabric::ib || port.partition_keys.empty()) continue;
    for (Slot& slot : draft.plan.slots) {
      const auto rail = std::ranges::find(slot.rails, port.name());
      if (rail == slot.rails.end()) continue;
      slot.partition_keys.resize(slot.rails.size());
      slot.partition_keys[rail - slot.rails.begin()] = port.partition_keys;
    }
  }
}

}  // namespace

Plan plan(const Request& request, const Inventory& inventory, const Grant& grant, const Site& site) {
  Draft draft{request, inventory, grant, site};
  try {
    make_slots(draft);
    choose_fabric(draft);
    choose_gpus(draft);
    assign_cores(draft);
    assign_rails(draft);
    assign_addresses(draft);
    note_partition_keys(draft);
    draft.plan.findings += judge_links(inventory, draft.plan.slots);
  } catch (const Refusal& refusal) {
    draft.plan.findings += refusal.finding();
  }
  if (has_error(draft.plan.findings)) draft.plan.slots.clear();
  draft.plan.findings = merge_findings(std::move(draft.plan.findings));
  return std::move(draft.plan);
}

int natural_worker_count(const Request& request, const Inventory& inventory, const Grant& grant,
                         const Site& site) {
  auto count = std::max(std::ssize(request.rails), std::ssize(request.addresses));
  if (count > 1) return static_cast<int>(count);
  count = request.gpus ? std::ssize(usable_gpus(inventory, grant, site)) : 0;
  if (count > 0) return static_cast<int>(count);
  return static_cast<int>(
      std::count_if(inventory.numa_nodes.begin(), inventory.numa_nodes.end(),
                    [&](const NumaNode& node) { return node.cpus.intersects(grant.cpus); }));
}

}  // namespace presto
