// A plan in the making. Each stage of the planner fills in more of it, and throws Refusal if it cannot.
#pragma once

#include <string>
#include <vector>

#include "common/model/inventory.hpp"
#include "common/model/plan.hpp"
#include "common/model/request.hpp"
#include "common/model/site.hpp"
#include "common/placement/grant.hpp"
#include "common/placement/nearness.hpp"

namespace presto {

// A verbs port, or for tcp a network device.
struct Rail {
  std::string name;
  std::string device;  // the name without its port
  Fabric fabric = Fabric::off;
  bool down = false;
  bool ignored = false;  // by the site
  const Locality* locality = nullptr;
  std::vector<std::string> net_devices;
  bool soft_roce = false;
  double rate_gbps = 0;  // 0 if unknown

  bool usable() const { return !down && !ignored; }
};

struct PartialPlan {
  const Request& request;
  const Inventory& inventory;
  const Grant& grant;
  const Site& site;
  NumaLayout layout{inventory};

  Plan plan;
  std::vector<Rail> rails;       // those of the plan's fabric, usable or not
  std::vector<const Gpu*> gpus;  // by slot; none for CPU workers

  Anchor anchor_of(const Slot& slot) const {
    return {layout, gpus.empty() ? nullptr : &gpus[slot.index]->locality, slot.numa_nodes};
  }
};

inline constexpr const char* how_to_report_locality =
    "If the firmware or hypervisor can report PCI locality, turn that on.";

// The stages, in order.
void choose_fabric(PartialPlan& partial);     // plan.fabric and rails
void choose_gpus(PartialPlan& partial);       // gpus and each slot's gpu
void assign_cores(PartialPlan& partial);      // each slot's cpus, numa_nodes and memory
void assign_rails(PartialPlan& partial);      // each slot's rails and why
void assign_addresses(PartialPlan& partial);  // each slot's address

// Those that are granted and not ignored, by their place in Inventory.gpus.
IdSet usable_gpus(const Inventory& inventory, const Grant& grant, const Site& site);

// The usable ones of `rails` than which none is nearer, by their place in it.
std::vector<int> nearest_rails(const std::vector<Rail>& rails, const Anchor& anchor);

}  // namespace presto
