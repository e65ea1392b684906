#include "common/placement/peer_routes.hpp"

#include <algorithm>

#include "common/base/format.hpp"
#include "common/base/ip_address.hpp"
#include "common/base/strings.hpp"

namespace presto {
namespace {

// A block of 256 subnets. A wider one would take in the networks of containers.
constexpr int block_bits = 8;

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
  // A card may reach the peers of its own subnet, and still be bypassed on the way to the others.
  const auto lacks_router = [&](const Slot& slot) {
    return !routes.to_routers.contains(slot.address_device);
  };
  if (!routes.to_routers.empty() && std::ranges::any_of(plan.slots, lacks_router)) return true;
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

// UCX before 1.14 pairs equal cards in the order in which each node's kernel happens to list them. A slot
// with several rails would lose all but one by keeping to the route, so its case is left to the proof.
bool may_pair_cards_crosswise(const Plan& plan) {
  return plan.fabric == Fabric::tcp &&
         std::ranges::any_of(plan.slots, [](const Slot& slot) { return !slot.route_devices.empty(); }) &&
         std::ranges::none_of(plan.slots, [](const Slot& slot) { return slot.rails.size() > 1; });
}

// A connection's first messages go to the addresses of its two ends, on which tcp must therefore listen. The
// verdict makes this an error where the step has peers to connect.
Findings warn_of_later_addresses(const Plan& plan, const PeerRoutes& routes, const Inventory& inventory) {
  Findings findings;
  for (const NetDevice& device : inventory.net_devices) {
    const auto is_used = [&](const std::string& cidr) {
      const std::string address = cidr.substr(0, cidr.find('/'));
      return routes.sources.contains(address) || std::ranges::count(plan.slots, address, &Slot::address) > 0;
    };
    if (device.loopback || std::ranges::none_of(device.later_addresses, is_used)) continue;
    findings += make_finding(
        Code::address_not_first, Severity::warning,
        text("UCX will not connect over TCP: it listens only on the first address of {}, and the workers use "
             "another",
             device.name),
        text("See `ip address show {}`. Make the workers' address its first, with no label, or choose "
             "another with "
             "--presto-address.",
             device.name));
  }
  return findings;
}

// The subnet's first host, or its second where that is ours. A /31 has just the other.
IpAddress host_beside(const Subnet& own) {
  IpAddress host = own.prefix_length == own.address.bits() - 1 ? own.address : own.network();
  unsigned char& last = host.bytes[host.used_bytes().size() - 1];
  last ^= 1U;
  if (host == own.address) ++last;
  return host;
}

IpAddress host_in_next_subnet(const Subnet& own) {
  IpAddress host = own.address;
  const auto bit = static_cast<unsigned>(std::max(own.prefix_length - 1, 0));
  host.bytes[bit / 8] ^= 0x80U >> (bit % 8);
  return host;
}

}  // namespace

void follow_routes(Plan& plan, const PeerRoutes& routes, const Inventory& inventory) {
  const std::set<std::string> devices = devices_of_routes(routes, inventory);
  for (Slot& slot : plan.slots) {
    slot.route_devices.assign(devices.begin(), devices.end());
    std::erase(slot.route_devices, slot.address_device);
  }
  const bool keeps_to_route = has_bypassed_card(plan, routes, inventory) || may_pair_cards_crosswise(plan);
  for (Slot& slot : plan.slots) slot.keeps_to_route = keeps_to_route;
  plan.findings += warn_of_later_addresses(plan, routes, inventory);
  if (routes.unrouted.empty()) return;
  plan.findings +=
      make_finding(Code::address_unreachable,
                   text("the kernel has no route to the workers at {}{}", routes.unrouted.front(),
                        routes.unrouted.size() > 1 ? text(" and {} more", routes.unrouted.size() - 1) : ""),
                   "Add a route, or choose a network that all nodes share with --presto-address.");
}

std::vector<std::string> likely_peer_addresses(const Plan& plan, const std::vector<Subnet>& behind_routers) {
  std::set<std::string> owns(plan.other_addresses.begin(), plan.other_addresses.end());
  for (const Slot& slot : plan.slots) owns.insert(text("{}/{}", slot.address, slot.prefix_length));
  std::set<std::string> addresses;
  for (const std::string& cidr : owns) {
    const std::optional<Subnet> own = parse_subnet(cidr);
    if (!own) continue;
    // Routed rails have a subnet on each node, cut from one block.
    const Subnet block{own->address, std::max(own->prefix_length - block_bits, 0)};
    for (const Subnet& routed : behind_routers) {
      if (!block.holds(routed.address) && !routed.holds(own->address)) continue;
      addresses.insert(routed.holds(own->address) ? host_in_next_subnet(*own).str() : routed.address.str());
    }
    if (own->prefix_length == own->address.bits()) continue;
    addresses.insert(host_beside(*own).str());
    // This may take the default route. Its interface would then carry TCP data too, but no RDMA data.
    if ((is_rdma(plan.fabric) && owns.size() > 1) || own->address.bits() - own->prefix_length <= 2)
      addresses.insert(host_in_next_subnet(*own).str());
  }
  return {addresses.begin(), addresses.end()};
}

bool addresses_are_defaults(const Request& request, Fabric fabric) {
  return request.addresses.empty() && (request.rails.empty() || is_rdma(fabric));
}

// A TCP slot with several cards keeps its address, and gives up the other cards.
bool takes_other_ways(const std::vector<Slot>& other, const std::vector<Slot>& slots) {
  return !other.empty() && (distinct_addresses(other) != distinct_addresses(slots) ||
                            !std::ranges::equal(other, slots, {}, &Slot::rails, &Slot::rails));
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
