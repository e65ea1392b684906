#include <algorithm>
#include <array>
#include <functional>
#include <map>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/placement/address_source.hpp"
#include "common/placement/fabric_ports.hpp"
#include "common/placement/ignored_devices.hpp"
#include "common/placement/instance_types.hpp"
#include "common/placement/partial_plan.hpp"
#include "common/placement/planner.hpp"

namespace presto {
namespace {

constexpr std::array rdma_fabrics{Fabric::efa, Fabric::ib, Fabric::roce};

Rail rail_of(const RdmaPort& port, const Site& site) {
  return {
      port.name(),    port.device,      port.fabric,    port.down,     is_listed(site.ignored_devices, port),
      &port.locality, port.net_devices, port.soft_roce, port.rate_gbps};
}

std::vector<Rail> rails_among(const PartialPlan& partial, const FabricPorts& ports) {
  std::vector<Rail> rails;
  for (std::size_t index = 0; index < ports.uses.size(); ++index) {
    if (ports.uses[index].is_rail)
      rails.push_back(rail_of(partial.inventory.rdma_ports[index], partial.site));
  }
  return rails;
}

// Whoever names the rails may name any port.
FabricPorts all_ports_of(const Inventory& inventory, Fabric fabric) {
  FabricPorts ports{.fabric = fabric, .evidence = "the fabric of --presto-rails"};
  for (const RdmaPort& port : inventory.rdma_ports) ports.uses.push_back({.is_rail = port.fabric == fabric});
  return ports;
}

// The names of the fabric's ports that are up and no rails, by reason.
std::map<std::string, std::vector<std::string>> live_ports_left_out(const PartialPlan& partial,
                                                                    const FabricPorts& ports) {
  std::map<std::string, std::vector<std::string>> names;
  for (std::size_t index = 0; index < ports.uses.size(); ++index) {
    const RdmaPort& port = partial.inventory.rdma_ports[index];
    if (port.fabric == ports.fabric && !port.down && !ports.uses[index].is_rail)
      names[ports.uses[index].reason].push_back(port.name());
  }
  return names;
}

bool has_fault(const PartialPlan& partial, const FabricPorts& ports, PortFault fault) {
  for (std::size_t index = 0; index < ports.uses.size(); ++index) {
    if (partial.inventory.rdma_ports[index].fabric == ports.fabric && ports.uses[index].fault == fault)
      return true;
  }
  return false;
}

// Further cards of the primary's model are taken to be its equals. Any other interface, or the second port
// of a card, is as likely to lead to a storage or management network that not all workers are on. One with
// the default route, where the node's own address is elsewhere, leads out of the cluster.
bool is_twin_of(const NetDevice& device, const NetDevice& primary) {
  return !device.default_route && !device.pci_id.empty() && device.pci_id == primary.pci_id &&
         device.pci != primary.pci && device.pci.back() == primary.pci.back();
}

std::vector<Rail> tcp_rails(const PartialPlan& partial) {
  const NetDevice* primary = primary_net_device(partial);
  const bool only_primary = partial.request.node_address && partial.request.rails.empty();
  const bool by_hand =
      !only_primary && (!partial.request.rails.empty() || !partial.request.addresses.empty());
  std::vector<Rail> rails;
  for (const NetDevice& device : partial.inventory.net_devices) {
    const bool is_twin = !only_primary && primary != nullptr && is_twin_of(device, *primary);
    const bool ignored = site_ignores(partial.site, {device.name, device.pci});
    const bool usable = &device == primary || can_carry_address(partial, device);
    if (!by_hand && &device != primary && !(is_twin && usable)) continue;
    rails.push_back(
        {device.name, device.name, Fabric::tcp, !usable, ignored, &device.locality, {device.name}});
  }
  return rails;
}

struct Expectation {
  int count = 0;
  std::string source;  // "by the site"
  EfaCards cards;
  bool is_advice = false;
};

Expectation expectation_for(const PartialPlan& partial, Fabric fabric) {
  const auto cards = fabric == Fabric::efa ? efa_cards_of(partial.inventory.instance_type) : std::nullopt;
  const auto of_site = partial.site.expected_rails.find(std::string(name_of(fabric)));
  if (of_site != partial.site.expected_rails.end())
    return {of_site->second, "by the site", cards.value_or(EfaCards{})};
  if (cards) return {cards->count, "on " + partial.inventory.instance_type, *cards, cards->is_advice};
  return {};
}

std::vector<std::string> names_of_rails_where(const std::vector<Rail>& rails, bool Rail::*flag) {
  std::vector<std::string> names;
  for (const Rail& rail : rails) {
    if (rail.*flag) names.push_back(rail.name);
  }
  return names;
}

std::string remedy_for_missing(const PartialPlan& partial, const FabricPorts& ports,
                               const std::vector<Rail>& rails, const Expectation& expected) {
  const Fabric fabric = ports.fabric;
  if (fabric == Fabric::efa && !partial.inventory.driverless_efas.empty()) {
    return text("The EFA at {} has no verbs device. Load its driver: modprobe efa.",
                join(partial.inventory.driverless_efas, ", "));
  }
  if (!names_of_rails_where(rails, &Rail::down).empty()) {
    if (fabric == Fabric::efa)
      return "An EFA has no cable to check. Reboot the instance, and replace it if the device stays down.";
    return fabric == Fabric::ib ? "Check the cables and the subnet manager (ibstat)."
                                : "Check the cables, and that the ports' interfaces are up (rdma link).";
  }
  if (has_fault(partial, ports, PortFault::unaddressed))
    return "Give each RoCE port's interface an IP address.";
  if (!live_ports_left_out(partial, ports).empty()) {
    return "If those ports are part of the fabric, list its ports as fabric_devices in helperd.toml, or name "
           "them in "
           "--presto-rails. If not, name another fabric, or correct expected_rails.";
  }
  if (!rails.empty() && std::ssize(rails) >= expected.count) {
    return "Take a device off the list of ignored devices in helperd.toml, or name another fabric.";
  }
  if (fabric != Fabric::efa) {
    return "Check that the card's driver is loaded (rdma link), or name another fabric in --presto-ucx.";
  }
  const bool may_be_login = rails.empty() && !efa_cards_of(partial.inventory.instance_type);
  return (may_be_login ? "On a login node, run this on a compute node instead, with srun. On a compute node: "
                       : "") +
         how_to_attach_efas(expected.cards.indexes(std::max(expected.count, 1))) +
         (rails.empty() ? "" : " If fewer are intended, set the expected rails in helperd.toml.");
}

// An error if the fabric has no rail to use, or fewer than expected. Ignored devices are there, and count.
std::optional<Finding> check_rail_count(const PartialPlan& partial, const FabricPorts& ports) {
  const Fabric fabric = ports.fabric;
  const std::vector<Rail> rails = rails_among(partial, ports);
  const Expectation expected = expectation_for(partial, fabric);
  const std::vector<std::string> down = names_of_rails_where(rails, &Rail::down);
  const std::vector<std::string> ignored = names_of_rails_where(rails, &Rail::ignored);
  const bool any_usable = std::any_of(rails.begin(), rails.end(), std::mem_fn(&Rail::usable));
  const std::size_t found = any_usable ? rails.size() - down.size() : 0;
  if (any_usable && static_cast<int>(found) >= expected.count) return std::nullopt;

  std::string message =
      text("found {}, expected {}", counted(found, text("{} device", title_of(fabric))),
           expected.count > 0 ? text("{} {}", expected.count, expected.source) : "at least 1");
  if (!down.empty()) message += "; down: " + join(down, ", ");
  if (!any_usable && !ignored.empty()) message += "; ignored by the site: " + join(ignored, ", ");
  std::size_t with_others = found;
  for (const auto& [reason, names] : live_ports_left_out(partial, ports)) {
    message += text("; left out: {} ({})", join(names, ", "), reason);
    with_others += names.size();
  }
  // Whoever names the rails has chosen to make do with them, and a site may have counted all its ports.
  const bool has_lost_card = ports.lacks_card_at_gpu && expected.count == std::ssize(partial.inventory.gpus);
  const bool counts_all = std::ssize(rails) < expected.count && !has_lost_card &&
                          static_cast<int>(with_others) == expected.count &&
                          !has_fault(partial, ports, PortFault::unaddressed);
  return make_finding(
      Code::rails_missing,
      error_unless(any_usable && (expected.is_advice || counts_all || !partial.request.rails.empty())),
      message, remedy_for_missing(partial, ports, rails, expected));
}

Fabric fabric_of_named_rail(const PartialPlan& partial, const std::string& name) {
  for (const RdmaPort& port : partial.inventory.rdma_ports) {
    if (is_rdma(port.fabric) && (port.device == name || port.name() == name)) return port.fabric;
  }
  return find_net_device(partial.inventory, name) != nullptr ? Fabric::tcp : Fabric::automatic;
}

// A card that nobody has cabled is down too, and an instance may be launched without its EFAs on purpose. But
// an EFA is there only because someone attached it.
bool is_known_to_have(const PartialPlan& partial, Fabric fabric, const FabricPorts& chosen) {
  bool has_ports = false;
  bool is_shown = fabric == Fabric::efa && !partial.inventory.driverless_efas.empty();
  for (const RdmaPort& port : partial.inventory.rdma_ports) {
    if (port.fabric != fabric || is_listed(partial.site.ignored_devices, port)) continue;
    has_ports = true;
    is_shown =
        is_shown || fabric == Fabric::efa || port.was_in_use || is_listed(partial.site.fabric_devices, port);
  }
  // One helperd.toml may serve nodes with different fabrics.
  const auto expected = partial.site.expected_rails.find(std::string(name_of(fabric)));
  if (expected == partial.site.expected_rails.end()) return is_shown && !chosen.is_plain;
  return expected->second > 0 && (is_shown || has_ports || chosen.fabric == Fabric::off);
}

// Tells of each fabric before the chosen one that the node has, or should have, and cannot use.
void check_fabrics_passed_over(PartialPlan& partial, const FabricPorts& chosen) {
  for (const Fabric fabric : rdma_fabrics) {
    if (fabric == chosen.fabric) return;
    const FabricPorts ports = choose_fabric_ports(partial.inventory, partial.site, fabric);
    const std::vector<Rail> rails = rails_among(partial, ports);
    if (std::ranges::any_of(rails, &Rail::usable)) continue;
    const bool has_dead = !chosen.is_plain && (has_fault(partial, ports, PortFault::down) ||
                                               has_fault(partial, ports, PortFault::unaddressed));
    const bool lacks_driver = fabric == Fabric::efa && !partial.inventory.driverless_efas.empty();
    if (!has_dead && !lacks_driver && (!rails.empty() || expectation_for(partial, fabric).count == 0))
      continue;
    const Finding missing = *check_rail_count(partial, ports);
    if (is_known_to_have(partial, fabric, chosen)) {
      const std::string_view other = name_of(chosen.fabric == Fabric::off ? Fabric::tcp : chosen.fabric);
      throw Refusal(make_finding(Code::fabric_unusable,
                                 text("the node's {} does not work: {}", title_of(fabric), missing.message),
                                 text("{} To run without it, give --presto-ucx={}.", missing.fix, other)));
    }
    partial.plan.findings +=
        make_finding(Code::fabric_unusable, Severity::warning,
                     text("{} is passed over: {}", title_of(fabric), missing.message), missing.fix);
  }
  for (const RdmaPort& port : partial.inventory.rdma_ports) {
    if (is_rdma(port.fabric) || is_listed(partial.site.ignored_devices, port)) continue;
    partial.plan.findings +=
        make_finding(Code::fabric_unusable, Severity::warning,
                     text("RDMA device {} is neither EFA, InfiniBand nor RoCE", port.device),
                     "Accept TCP with --presto-ucx=tcp.");
  }
}

FabricPorts ports_for_request(PartialPlan& partial) {
  const Request& request = partial.request;
  const bool is_automatic = request.fabric == Fabric::automatic;
  if (!is_automatic && !is_rdma(request.fabric)) return {.fabric = request.fabric};
  if (!request.rails.empty()) {
    const Fabric fabric =
        is_automatic ? fabric_of_named_rail(partial, request.rails.at(0).at(0)) : request.fabric;
    if (fabric != Fabric::automatic) return all_ports_of(partial.inventory, fabric);
  }
  FabricPorts ports = choose_fabric_ports(partial.inventory, partial.site, request.fabric);
  if (is_automatic) check_fabrics_passed_over(partial, ports);
  if (ports.fabric == Fabric::off) {
    ports.fabric = Fabric::tcp;
    ports.evidence = "as there is no usable RDMA device";
  }
  return ports;
}

}  // namespace

Findings missing_rails(const Inventory& inventory, const Site& site) {
  const Request request;
  const Grant grant = whole_node(inventory);
  const PartialPlan partial{request, inventory, grant, site};
  Findings findings;
  for (const Fabric fabric : rdma_fabrics) {
    if (expectation_for(partial, fabric).count == 0) continue;
    const FabricPorts ports = choose_fabric_ports(inventory, site, fabric);
    const std::vector<Rail> rails = rails_among(partial, ports);
    if (!rails.empty() && std::ranges::all_of(rails, &Rail::ignored)) continue;
    if (const auto missing = check_rail_count(partial, ports)) findings += *missing;
  }
  return findings;
}

void choose_fabric(PartialPlan& partial) {
  const FabricPorts ports = ports_for_request(partial);
  partial.plan.fabric = ports.fabric;
  partial.plan.findings += ports.findings;
  partial.plan.left_out = ports_left_out(partial.inventory, ports);
  if (partial.request.fabric == Fabric::automatic) {
    partial.plan.findings +=
        make_finding(Code::fabric_chosen, text("auto chose {}, {}", name_of(ports.fabric), ports.evidence));
  }
  if (ports.fabric == Fabric::tcp) partial.rails = tcp_rails(partial);
  if (!is_rdma(ports.fabric)) return;
  partial.rails = rails_among(partial, ports);
  const std::optional<Finding> missing = check_rail_count(partial, ports);
  if (!missing) return;
  if (missing->severity == Severity::error) throw Refusal(*missing);
  partial.plan.findings += *missing;
}

}  // namespace presto
