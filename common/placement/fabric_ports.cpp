#include "common/placement/fabric_ports.hpp"

#include <algorithm>

#include "common/placement/ignored_devices.hpp"
#include "common/placement/likeliest_ports.hpp"

namespace presto {
namespace {

// All ports of `fabric` that `is_meant` holds for are its rails.
template <typename Test>
void take_ports(FabricPorts& choice, const std::vector<PortEvidence>& all, Fabric fabric, Test is_meant) {
  choice.fabric = fabric;
  for (std::size_t index = 0; index < all.size(); ++index) {
    PortUse& use = choice.uses[index];
    const Fabric own = all[index].port->fabric;
    use.is_rail = own == fabric && is_meant(all[index]);
    if (own != fabric && use.reason.empty()) use.reason = other_link_layer(own, fabric);
  }
}

// False if the site's list has no port of the wanted fabric here.
bool take_ports_of_site(FabricPorts& choice, const std::vector<PortEvidence>& all, const Site& site,
                        Fabric wanted) {
  const auto is_meant = [&](const PortEvidence& evidence) {
    return is_listed(site.fabric_devices, *evidence.port);
  };
  const auto is_live = [](const PortEvidence& one) {
    return !one.port->down && one.fault != PortFault::ignored;
  };
  PortList listed;
  for (const PortEvidence& evidence : all) {
    const Fabric own = evidence.port->fabric;
    if (is_meant(evidence) && is_rdma(own) && (wanted == Fabric::automatic || own == wanted))
      listed.push_back(&evidence);
  }
  if (listed.empty()) return false;
  const PortEvidence* best = std::ranges::min(
      listed, {}, [&](const PortEvidence* one) { return std::pair(!is_live(*one), one->port->fabric); });
  take_ports(choice, all, best->port->fabric, is_meant);
  for (std::size_t index = 0; index < all.size(); ++index) {
    PortUse& use = choice.uses[index];
    if (use.is_rail && is_live(all[index])) use = {.is_rail = true};
    if (!is_meant(all[index])) use = {.reason = "not among the site's fabric_devices"};
  }
  if (wanted == Fabric::automatic && !is_live(*best)) choice.fabric = Fabric::off;
  choice.evidence = "that of the site's fabric_devices";
  choice.is_plain = is_live(*best);
  return true;
}

}  // namespace

FabricPorts choose_fabric_ports(const Inventory& inventory, const Site& site, Fabric wanted) {
  const std::vector<PortEvidence> all = gather_port_evidence(inventory, site);
  FabricPorts choice;
  PortList candidates;
  for (const PortEvidence& evidence : all) {
    choice.uses.push_back({.fault = evidence.fault, .reason = describe_fault(evidence.fault)});
    if (evidence.is_usable() && (wanted == Fabric::automatic || evidence.port->fabric == wanted))
      candidates.push_back(&evidence);
  }
  if (take_ports_of_site(choice, all, site, wanted)) return choice;
  const bool lists_none = std::ranges::none_of(all, [&](const PortEvidence& one) {
    return is_rdma(one.port->fabric) && is_listed(site.fabric_devices, *one.port);
  });
  if (!site.fabric_devices.empty() && lists_none && !candidates.empty()) {
    choice.findings += make_finding(Code::rails_guessed,
                                    "the site's fabric_devices match no port here, so the planner chose",
                                    "Compare helperd.toml with presto-slots status.");
  }
  if (std::ranges::any_of(candidates,
                          [](const PortEvidence* one) { return one->port->fabric == Fabric::efa; })) {
    take_ports(choice, all, Fabric::efa, [](const PortEvidence&) { return true; });
    choice.evidence = "the best that has a rail up";
  } else if (!candidates.empty()) {
    keep_likeliest_ports(choice, inventory, all, candidates, wanted == Fabric::automatic);
  } else if (wanted != Fabric::automatic) {
    take_ports(choice, all, wanted, [](const PortEvidence& evidence) {
      return evidence.fault == PortFault::down || evidence.fault == PortFault::ignored;
    });
  }
  return choice;
}

std::vector<LeftOutPort> ports_left_out(const Inventory& inventory, const FabricPorts& ports) {
  std::vector<LeftOutPort> left_out;
  for (std::size_t index = 0; index < ports.uses.size(); ++index) {
    if (!ports.uses[index].reason.empty())
      left_out.push_back({inventory.rdma_ports[index].name(), ports.uses[index].reason});
  }
  return left_out;
}

}  // namespace presto
