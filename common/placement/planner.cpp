#include "common/placement/planner.hpp"

#include "common/model/options.hpp"
#include "common/model/ports.hpp"
#include "common/placement/link_health.hpp"
#include "common/placement/partial_plan.hpp"

namespace presto {
namespace {

void make_slots(PartialPlan& partial) {
  if (partial.request.workers < 1) {
    throw Refusal(
        make_finding(Code::option_invalid, "the number of workers is not given", "Add --presto-workers=N."));
  }
  const Request request = with_workers(partial.request, partial.request.workers);
  for (int index = 0; index < request.workers; ++index) {
    partial.plan.slots.push_back(
        {.index = index, .http_port = request.base_port ? *request.base_port + port_stride * index : 0});
  }
}

void note_partition_keys(PartialPlan& partial) {
  for (const RdmaPort& port : partial.inventory.rdma_ports) {
    if (partial.plan.fabric != Fabric::ib || port.partition_keys.empty()) continue;
    for (Slot& slot : partial.plan.slots) {
      const auto rail = std::ranges::find(slot.rails, port.name());
      if (rail == slot.rails.end()) continue;
      slot.partition_keys.resize(slot.rails.size());
      slot.partition_keys[rail - slot.rails.begin()] = port.partition_keys;
    }
  }
}

}  // namespace

Plan plan(const Request& request, const Inventory& inventory, const Grant& grant, const Site& site) {
  PartialPlan partial{request, inventory, grant, site};
  try {
    make_slots(partial);
    choose_fabric(partial);
    choose_gpus(partial);
    assign_cores(partial);
    assign_rails(partial);
    assign_addresses(partial);
    note_partition_keys(partial);
    partial.plan.findings += judge_links(inventory, partial.plan.slots);
  } catch (const Refusal& refusal) {
    partial.plan.findings += refusal.finding();
  }
  if (has_error(partial.plan.findings)) partial.plan.slots.clear();
  partial.plan.findings = merge_findings(std::move(partial.plan.findings));
  return std::move(partial.plan);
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
