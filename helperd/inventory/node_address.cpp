#include "helperd/inventory/node_address.hpp"

#include <algorithm>

#include "common/model/own_addresses.hpp"
#include "common/system/routes.hpp"
#include "helperd/inventory/slurm_hosts.hpp"

namespace presto {
namespace {

using MaybeAddress = std::optional<NodeAddress>;

// Without prefix lengths.
std::vector<std::string> reachable_addresses(const Inventory& inventory) {
  std::vector<std::string> addresses;
  for (const NetDevice& device : inventory.net_devices) {
    for (const std::string& address : device.addresses) {
      if (!device.down && !is_loopback_address(address))
        addresses.push_back(address.substr(0, address.find('/')));
    }
  }
  return addresses;
}

// Debian gives a host's name the address 127.0.1.1, and systemd all the addresses that the host has. Neither
// tells an interface.
MaybeAddress own_address_among(const Inventory& inventory, const std::vector<std::string>& addresses) {
  std::optional<AddressSource> first;
  for (const std::string& address : addresses) {
    const std::optional<AddressSource> holder = holder_of(inventory, address);
    if (!holder || is_loopback_address(address)) continue;
    if (first && first->device != holder->device) return std::nullopt;
    if (!first) first = holder;
  }
  return first ? MaybeAddress(as_node_address(inventory, *first)) : std::nullopt;
}

MaybeAddress address_toward_any(const Inventory& inventory, const std::vector<std::string>& hosts) {
  for (const std::string& host : hosts) {
    const std::optional<Route> route = route_to(host);
    if (MaybeAddress own = route ? address_toward(inventory, host, *route) : std::nullopt) return own;
  }
  return std::nullopt;
}

MaybeAddress source_of_default_route(const Inventory& inventory, const std::vector<Link>& links) {
  const auto link = std::ranges::find(links, true, &Link::default_route);
  if (link == links.end()) return std::nullopt;
  std::vector<std::string> sources{link->default_source,
                                   route_to(link->default_gateway).value_or(Route{}).source};
  if (!link->addresses.empty()) sources.push_back(link->addresses[0].substr(0, link->addresses[0].find('/')));
  // From a link without an address, the kernel sends with that of lo.
  for (const std::string& address : reachable_addresses(inventory)) {
    if (holder_of(inventory, address)->device->loopback) sources.push_back(address);
  }
  for (const std::string& source : sources) {
    if (holder_of(inventory, source) && !is_loopback_address(source))
      return NodeAddress{.address = source, .device = link->name};
  }
  return std::nullopt;
}

NodeAddress choose_node_address(const Inventory& inventory, const std::vector<Link>& links,
                                const SlurmHosts& hosts) {
  const std::vector<std::string> addresses = reachable_addresses(inventory);
  const auto because = [&](NodeAddress own, const char* reason, bool is_from_slurm) {
    own.reason = reason;
    own.is_from_slurm = is_from_slurm;
    own.lookup_timed_out = hosts.timed_out && addresses.size() > 1;
    return own;
  };
  MaybeAddress own = own_address_among(inventory, hosts.own);
  const MaybeAddress toward_peer = address_toward_any(inventory, hosts.peers);
  if (own && toward_peer) {
    if (own->address == toward_peer->address) own->device = toward_peer->device;
    // A host may know its own name by a public address, and its peers' names by private ones.
    if (!hosts.own_is_node_addr && own->device != toward_peer->device) own.reset();
  }
  if (own) return because(*own, "the node's address in slurm.conf", true);
  if (toward_peer) return because(*toward_peer, "the source of the route to the other nodes", true);
  if (const MaybeAddress found = address_toward_any(inventory, hosts.controllers))
    return because(*found, "the source of the route to slurmctld", true);
  if (const MaybeAddress found = own_address_among(inventory, hosts.host_name))
    return because(*found, "the host's address in /etc/hosts", false);
  if (const MaybeAddress found = source_of_default_route(inventory, links))
    return because(*found, "the source of the default route", false);
  if (addresses.size() != 1) return because({}, "", false);
  return because(*own_address_among(inventory, addresses), "the node's only address", false);
}

}  // namespace

void settle_node_address(Inventory& inventory, const std::vector<Link>& links) {
  const SlurmHosts hosts = look_up_slurm_hosts(reachable_addresses(inventory));
  inventory.slurm_size = hosts.size;
  inventory.node_address = choose_node_address(inventory, links, hosts);
  for (NetDevice& device : inventory.net_devices)
    device.primary = device.name == inventory.node_address.device;
}

}  // namespace presto
