#include "common/placement/peer_routes.hpp"

#include <algorithm>

#include "common/base/format.hpp"
#include "common/base/ip_address.hpp"
#include "common/base/strings.hpp"

namespace presto {
namespace {

// UCX names a connection's interface after its source address, which need not be on the one that it leaves
// by.
std::set<std::string> devices_of_routes(const PeerRoutes& routes, const Inventory& inventory) {
  std::set<std::string> devices = routes.devices;
  for (const NetDevice& device : inventory.net_devices) {
    const auto is_source = [&](const std::string& cidr) {
      return routes.sources.contains(cidr.substr(0, cidr.find('/')));
    };
    if (std::ranges::any_of(device.addresses, is_source)) devices.insert(device.name);
  }
  return devices;
}

bool share_subnet(const NetDevice& one, const NetDevice& other) {
  if (one.addresses.empty() || other.addresses.empty()) return false;
  const std::optional<Subnet> ours = parse_subnet(one.addresses.front());
  const std::optional<Subnet> theirs = parse_subnet(other.addresses.front());
  return ours && theirs && ours->holds(theirs->address);
}

// Whether the slots have a TCP card whose packets would leave by another. UCX before 1.14 spreads a
// connection over such a card too, and then resets it.
bool has_bypassed_card(const Plan& plan, const PeerRoutes& routes, const Inventory& inventory) {
  if (plan.fabric != Fabric::tcp || routes.devices.empty()) return false;
  return std::ranges::any_of(inventory.net_devices, [&](const NetDevice& card) {
    const auto is_routes_twin = [&](const NetDevice& other) {
      return routes.devices.contains(other.name) && share_subnet(card, other);
    };
    const auto is_bypassed_in = [&](const Slot& slot) {
      return slot.address_device == card.name || (std::ranges::count(slot.rails, card.name) > 0 &&
                                                  std::ranges::any_of(inventory.net_devices, is_routes_twin));
    };
    return !routes.devices.contains(card.name) && std::ranges::any_of(plan.slots, is_bypassed_in);
  });
}

}  // namespace

void follow_routes(Plan& plan, const PeerRoutes& routes, const Inventory& inventory) {
  const std::set<std::string> devices = devices_of_routes(routes, inventory);
  const bool keeps_to_route = has_bypassed_card(plan, routes, inventory);
  for (Slot& slot : plan.slots) {
    slot.keeps_to_route = keeps_to_route;
    slot.route_devices.assign(devices.begin(), devices.end());
    std::erase(slot.route_devices, slot.address_device);
  }
  if (routes.unrouted.empty()) return;
  plan.findings +=
      make_finding(Code::address_unreachable,
                   text("the kernel has no route to the workers at {}{}", routes.unrouted.front(),
                        routes.unrouted.size() > 1 ? text(" and {} more", routes.unrouted.size() - 1) : ""),
                   "Add a route, or choose a network that all nodes share with --presto-address.");
}

std::vector<std::string> likely_peer_addresses(const Plan& plan) {
  std::vector<std::string> addresses;
  for (const Slot& slot : plan.slots) {
    std::optional<IpAddress> address = parse_ip_address(slot.address);
    if (!address || slot.prefix_length >= address->bits()) continue;
    // The subnet's first host, or its second where that is ours. A /31 has just the other.
    const IpAddress own = *address;
    const bool is_link = slot.prefix_length == own.bits() - 1;
    if (!is_link) address = Subnet{own, slot.prefix_length}.network();
    unsigned char& last = address->bytes[own.used_bytes().size() - 1];
    last ^= 1U;
    if (address == own) ++last;
    addresses.push_back(address->str());
    // Routed rails have a subnet on each node, so there the peers are in the subnets next to ours.
    const bool may_be_routed = own.bits() - slot.prefix_length <= 2 ||
                               (is_rdma(plan.fabric) && distinct_addresses(plan.slots).size() > 1);
    if (!may_be_routed || slot.prefix_length == 0) continue;
    address->bytes[(slot.prefix_length - 1) / 8] ^=
        0x80U >> static_cast<unsigned>((slot.prefix_length - 1) % 8);
    addresses.push_back(address->str());
  }
  return addresses;
}

bool addresses_are_defaults(const Request& request, Fabric fabric) {
  return request.addresses.empty() && (request.rails.empty() || is_rdma(fabric));
}

Finding node_address_taken(const std::string& reason) {
  return make_finding(
      Code::address_fell_back,
      text("the workers of each node share its own address, since their rails' addresses do not work ({})",
           reason),
      "All TCP traffic takes that one interface; RDMA data stays on each slot's rails. Mend the routes, or "
      "name the interface with --presto-address to accept this.");
}

}  // namespace presto
