#include <algorithm>
#include <array>
#include <functional>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/placement/address_source.hpp"
#include "common/placement/draft.hpp"
#include "common/placement/ignored_devices.hpp"
#include "common/placement/instance_types.hpp"
#include "common/placement/planner.hpp"

namespace presto {
namespace {

// EFA leads because InfiniBand cards beside it serve the NVSwitches, and RoCE trails because any recent
// Ethernet card offers it, whether or not the switches are set up for it.
constexpr std::array fabrics_by_preference{Fabric::efa, Fabric::ib, Fabric::roce};

std::vector<Rail> rdma_rails(const Draft& draft, Fabric fabric) {
  std::vector<Rail> rails;
  for (const RdmaPort& port : draft.inventory.rdma_ports) {
    if (port.fabric != fabric) continue;
    const bool ignored = site_ignores(draft.site, {port.name(), port.device, port.pci});
    rails.push_back({port.name(), port.device, fabric, port.down, ignored, &port.locality, port.net_devices,
                     port.soft_roce});
  }
  return rails;
}

// Further cards of the primary's model are taken to be its equals. Any other interface, or the second port
// of a card, is as likely to lead to a storage or management network that not all workers are on. One with
// the default route, where the node's own address is elsewhere, leads out of the cluster.
bool is_twin_of(const NetDevice& device, const NetDevice& primary) {
  return !device.default_route && !device.pci_id.empty() && device.pci_id == primary.pci_id &&
         device.pci != primary.pci && device.pci.back() == primary.pci.back();
}

std::vector<Rail> tcp_rails(const Draft& draft) {
  const NetDevice* primary = primary_net_device(draft);
  const bool only_primary = draft.request.node_address && draft.request.rails.empty();
  const bool by_hand = !only_primary && (!draft.request.rails.empty() || !draft.request.addresses.empty());
  std::vector<Rail> rails;
  for (const NetDevice& device : draft.inventory.net_devices) {
    const bool is_twin = !only_primary && primary != nullptr && is_twin_of(device, *primary);
    const bool ignored = site_ignores(draft.site, {device.name, device.pci});
    const bool usable = &device == primary || can_carry_address(draft, device);
    if (!by_hand && &device != primary && !(is_twin && usable)) continue;
    rails.push_back(
        {device.name, device.name, Fabric::tcp, !usable, ignored, &device.locality, {device.name}});
  }
  return rails;
}

struct Expectation {
  int count = 0;
  std::string source;  // "by the site"
  int first_card = 0;
};

Expectation expectation_for(const Draft& draft, Fabric fabric) {
  const auto cards = fabric == Fabric::efa ? efa_cards_of(draft.inventory.instance_type) : std::nullopt;
  const int first_card = cards ? cards->first_index : 0;
  const auto of_site = draft.site.expected_rails.find(std::string(name_of(fabric)));
  if (of_site != draft.site.expected_rails.end()) return {of_site->second, "by the site", first_card};
  if (cards) return {cards->count, "on " + draft.inventory.instance_type, first_card};
  return {};
}

std::vector<std::string> names_of_rails_where(const std::vector<Rail>& rails, bool Rail::*flag) {
  std::vector<std::string> names;
  for (const Rail& rail : rails) {
    if (rail.*flag) names.push_back(rail.name);
  }
  return names;
}

std::string remedy_for_missing(const Draft& draft, Fabric fabric, const std::vector<Rail>& rails,
                               const Expectation& expected) {
  if (fabric == Fabric::efa && !draft.inventory.driverless_efas.empty()) {
    return text("The EFA at {} has no verbs device. Load its driver: modprobe efa.",
                join(draft.inventory.driverless_efas, ", "));
  }
  if (!names_of_rails_where(rails, &Rail::down).empty()) {
    return fabric == Fabric::ib ? "Check the cables and the subnet manager (ibstat)."
                                : "Check the cables, and that the ports' interfaces are up (rdma link).";
  }
  if (!rails.empty() && std::ssize(rails) >= expected.count) {
    return "Take a device off the list of ignored devices in helperd.toml, or name another fabric.";
  }
  if (fabric != Fabric::efa) {
    return "Check that the card's driver is loaded (rdma link), or name another fabric in --presto-ucx.";
  }
  const IdSet cards =
      IdSet::range(expected.first_card, expected.first_card + std::max(expected.count, 1) - 1);
  return text(
      "EFA attaches only at launch. Replace these nodes with an EFA interface on {}NetworkCardIndex {}.{}",
      cards.size() > 1 ? "each " : "", cards.str(),
      rails.empty() ? "" : " If fewer are intended, set the expected rails in helperd.toml.");
}

// An error if the fabric has no rail to use, or fewer than expected. Ignored devices are there, and count.
std::optional<Finding> check_rail_count(const Draft& draft, Fabric fabric, const std::vector<Rail>& rails) {
  const Expectation expected = expectation_for(draft, fabric);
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
  // Whoever names the rails has chosen to make do with them.
  return make_finding(Code::rails_missing, error_unless(any_usable && !draft.request.rails.empty()), message,
                      remedy_for_missing(draft, fabric, rails, expected));
}

Fabric fabric_of_named_rail(const Draft& draft, const std::string& name) {
  for (const RdmaPort& port : draft.inventory.rdma_ports) {
    if (is_rdma(port.fabric) && (port.device == name || port.name() == name)) return port.fabric;
  }
  return find_net_device(draft.inventory, name) != nullptr ? Fabric::tcp : Fabric::automatic;
}

// Warns of each better fabric that it passes over although the node has it, or should have it.
Fabric best_usable_fabric(Draft& draft) {
  for (const Fabric fabric : fabrics_by_preference) {
    const std::vector<Rail> rails = rdma_rails(draft, fabric);
    if (std::any_of(rails.begin(), rails.end(), std::mem_fn(&Rail::usable))) return fabric;
    const bool has_dead =
        std::any_of(rails.begin(), rails.end(), [](const Rail& rail) { return !rail.ignored; });
    const bool lacks_driver = fabric == Fabric::efa && !draft.inventory.driverless_efas.empty();
    if (!has_dead && !lacks_driver && (!rails.empty() || expectation_for(draft, fabric).count == 0)) continue;
    const Finding missing = *check_rail_count(draft, fabric, rails);
    draft.plan.findings += make_finding(
        Code::fabric_unusable, text("{} is passed over: {}", title_of(fabric), missing.message), missing.fix);
  }
  for (const Rail& rail : rdma_rails(draft, Fabric::off)) {
    if (rail.ignored) continue;
    draft.plan.findings += make_finding(
        Code::fabric_unusable, text("RDMA device {} is neither EFA, InfiniBand nor RoCE", rail.device),
        "Accept TCP with --presto-ucx=tcp.");
  }
  return Fabric::tcp;
}

Fabric resolve_automatic(Draft& draft) {
  const auto& named = draft.request.rails;
  Fabric fabric = named.empty() ? Fabric::automatic : fabric_of_named_rail(draft, named.at(0).at(0));
  const char* reason = "the fabric of --presto-rails";
  if (fabric == Fabric::automatic) {
    fabric = best_usable_fabric(draft);
    reason = is_rdma(fabric) ? "the best that has a rail up" : "as there is no usable RDMA device";
  }
  draft.plan.findings +=
      make_finding(Code::fabric_chosen, text("auto chose {}, {}", name_of(fabric), reason));
  return fabric;
}

}  // namespace

Findings missing_rails(const Inventory& inventory, const Site& site) {
  const Request request;
  const Grant grant = whole_node(inventory);
  const Draft draft{request, inventory, grant, site};
  Findings findings;
  for (const Fabric fabric : fabrics_by_preference) {
    const std::vector<Rail> rails = rdma_rails(draft, fabric);
    const bool is_given_up =
        !rails.empty() && std::all_of(rails.begin(), rails.end(), std::mem_fn(&Rail::ignored));
    if (is_given_up || expectation_for(draft, fabric).count == 0) continue;
    if (const auto missing = check_rail_count(draft, fabric, rails)) findings += *missing;
  }
  return findings;
}

void choose_fabric(Draft& draft) {
  const Fabric fabric =
      draft.request.fabric == Fabric::automatic ? resolve_automatic(draft) : draft.request.fabric;
  draft.plan.fabric = fabric;
  if (fabric == Fabric::tcp) draft.rails = tcp_rails(draft);
  if (!is_rdma(fabric)) return;
  draft.rails = rdma_rails(draft, fabric);
  const std::optional<Finding> missing = check_rail_count(draft, fabric, draft.rails);
  if (!missing) return;
  if (missing->severity == Severity::error) throw Refusal(*missing);
  draft.plan.findings += *missing;
}

}  // namespace presto
