#include "common/placement/port_evidence.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "common/base/format.hpp"
#include "common/model/own_addresses.hpp"
#include "common/placement/extra_ports.hpp"
#include "common/placement/ignored_devices.hpp"
#include "common/placement/nearness.hpp"

namespace presto {
namespace {

using AllEvidence = std::vector<PortEvidence>;

// "0000:05:00" of "0000:05:00.1"
std::string pci_device_of(const std::string& address) {
  return address.substr(0, address.find('.'));
}

double likely_gbps(const RdmaPort& port, const CardModel& model) {
  constexpr double usual_gbps = 100;
  // Soft-RoCE reports the rate of its interface, and reaches a small part of it.
  if (port.soft_roce) return 1;
  if (port.rate_gbps > 0) return port.rate_gbps;
  const double most = model.gbps > 0 ? model.gbps : usual_gbps;
  return port.pci_gbps > 0 && (model.gbps == 0 || port.pci_gbps < most) ? port.pci_gbps : most;
}

PortEvidence evidence_of(const RdmaPort& port, const Inventory& inventory, const std::vector<Locality>& gpus,
                         const NumaLayout& layout) {
  PortEvidence evidence{.port = &port,
                        .model = &card_model_of(port.pci_id),
                        .card = port.pci.empty() ? port.device : pci_device_of(port.pci)};
  evidence.gbps = likely_gbps(port, *evidence.model);
  for (int gpu = 0; gpu < std::ssize(gpus); ++gpu) {
    if (share_pci_switch(gpus[gpu], port.locality)) evidence.gpus.insert(gpu);
  }
  if (layout.locates(port.locality)) evidence.sockets = layout.sockets_of(port.locality.numa_nodes);
  for (const std::string& name : port.net_devices) {
    const NetDevice* device = find_net_device(inventory, name);
    if (device == nullptr || device->down) continue;
    evidence.has_default_route = evidence.has_default_route || device->default_route;
    for (const std::string& address : device->addresses) {
      if (const std::optional<Subnet> network = parse_subnet(address)) evidence.networks.push_back(*network);
    }
  }
  return evidence;
}

// Only root can read the vital product data that say so, and a file lacks them. But no InfiniBand adapter has
// four functions, and where a hypervisor shows them apart, their PCI link of two lanes still tells.
void mark_switch_management(AllEvidence& all, const Inventory& inventory) {
  constexpr std::size_t functions = 4;
  constexpr std::size_t gpus_of_a_board = 8;
  constexpr double two_lanes_gbps = 32;
  std::map<std::string, std::set<std::string>> functions_of_card;
  std::vector<PortEvidence*> suspects;
  std::size_t narrow = 0;
  const auto is_narrow = [](const RdmaPort& port) {
    return port.pci_gbps > 0 && port.pci_gbps <= two_lanes_gbps;
  };
  for (PortEvidence& evidence : all) {
    const RdmaPort& port = *evidence.port;
    if (port.manages_switches) evidence.fault = PortFault::switch_management;
    if (port.fabric != Fabric::ib || evidence.model->role != CardRole::switch_manager ||
        !port.physical_function.empty() || !evidence.networks.empty() || inventory.gpus.empty()) {
      continue;
    }
    suspects.push_back(&evidence);
    functions_of_card[evidence.card].insert(port.pci);
    narrow += is_narrow(port) ? 1 : 0;
  }
  const bool narrow_tells = narrow > 1 && narrow <= functions && inventory.gpus.size() >= gpus_of_a_board;
  for (PortEvidence* evidence : suspects) {
    if (functions_of_card[evidence->card].size() == functions || (narrow_tells && is_narrow(*evidence->port)))
      evidence->fault = PortFault::switch_management;
  }
}

// RoCE finds its peers by IP address. A sysfs that shows no port's interface tells nothing of addresses.
void mark_unaddressed(AllEvidence& all) {
  const auto is_roce = [](const PortEvidence& evidence) { return evidence.port->fabric == Fabric::roce; };
  const bool shows_interfaces = std::ranges::any_of(all, [&](const PortEvidence& evidence) {
    return is_roce(evidence) && !evidence.port->net_devices.empty();
  });
  for (PortEvidence& evidence : all) {
    if (shows_interfaces && is_roce(evidence) && evidence.is_usable() && evidence.networks.empty())
      evidence.fault = PortFault::unaddressed;
  }
}

// A file does not link the two. A virtual function lies below its card's bridge, or on its bus; but a guest
// has unrelated devices on bus 0.
bool is_function_of(const PortEvidence& function, const PortEvidence& card) {
  const RdmaPort& port = *function.port;
  if (!port.physical_function.empty()) return port.physical_function == card.port->pci;
  if (function.model->role != CardRole::virtual_function || card.model->role == CardRole::virtual_function)
    return false;
  const std::string bus = port.pci.substr(0, port.pci.rfind(':') + 1);
  return (!bus.ends_with(":00:") && card.port->pci.starts_with(bus)) ||
         (port.locality.bridges > 1 && port.locality.ancestors == card.port->locality.ancestors);
}

// A virtual function adds nothing to its card's own port. In a guest, or where only it has an address, it is
// the card.
void mark_virtual_functions(AllEvidence& all) {
  for (PortEvidence& function : all) {
    for (const PortEvidence& card : all) {
      if (function.fault == PortFault::ignored || !is_function_of(function, card)) continue;
      function.card = card.card;
      const bool can_stand_in = card.fault == PortFault::unaddressed || card.fault == PortFault::ignored;
      if (!can_stand_in && card.port->fabric == function.port->fabric)
        function.fault = PortFault::virtual_function;
    }
  }
}

}  // namespace

std::vector<Locality> gpu_places(const Inventory& inventory) {
  if (inventory.gpus.empty()) return inventory.other_accelerators;
  std::vector<Locality> places;
  for (const Gpu& gpu : inventory.gpus) places.push_back(gpu.locality);
  return places;
}

std::vector<PortEvidence> gather_port_evidence(const Inventory& inventory, const Site& site) {
  const NumaLayout layout(inventory);
  const std::vector<Locality> gpus = gpu_places(inventory);
  AllEvidence all;
  for (const RdmaPort& port : inventory.rdma_ports) {
    PortEvidence& evidence = all.emplace_back(evidence_of(port, inventory, gpus, layout));
    if (port.down) evidence.fault = PortFault::down;
    if (!is_rdma(port.fabric)) evidence.fault = PortFault::foreign;
  }
  mark_switch_management(all, inventory);
  if (!inventory.recorded) mark_unaddressed(all);
  for (PortEvidence& evidence : all) {
    if (is_listed(site.ignored_devices, *evidence.port)) evidence.fault = PortFault::ignored;
  }
  mark_virtual_functions(all);
  mark_extra_ports(all, gpus.size());
  return all;
}

std::string other_link_layer(Fabric own, Fabric fabric) {
  return text("{}, where the fabric is {}", title_of(own), title_of(fabric));
}

std::string describe_fault(PortFault fault) {
  switch (fault) {
    case PortFault::ignored:
      return "on the site's list of ignored devices";
    case PortFault::foreign:
      return "neither EFA, InfiniBand nor RoCE";
    case PortFault::switch_management:
      return "leads only to the node's own NVSwitches";
    case PortFault::virtual_function:
      return "a virtual function of another port here";
    case PortFault::down:
      return "down";
    case PortFault::unaddressed:
      return "has no IP address, which RoCE needs";
    case PortFault::none:
      break;
  }
  return {};
}

}  // namespace presto
