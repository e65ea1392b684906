#include <algorithm>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/placement/address_source.hpp"
#include "common/placement/partial_plan.hpp"

namespace presto {
namespace {

// The network devices over a slot's rails, best first. An EFA has none of its own.
std::vector<const NetDevice*> devices_over_rails(const PartialPlan& partial, const Slot& slot) {
  std::vector<const NetDevice*> devices;
  for (const std::string& name : slot.rails) {
    const auto rail = std::find_if(partial.rails.begin(), partial.rails.end(),
                                   [&](const Rail& known) { return known.name == name; });
    if (rail == partial.rails.end() || rail->fabric == Fabric::efa) continue;
    for (const std::string& over : rail->net_devices) {
      const NetDevice* device = find_net_device(partial.inventory, over);
      if (device != nullptr && can_carry_address(partial, *device)) devices.push_back(device);
    }
  }
  return devices;
}

AddressSource best_requested_source(const PartialPlan& partial, const Slot& slot) {
  const std::vector<AddressSource> sources = requested_address_sources(partial, slot.index);
  for (const NetDevice* own : devices_over_rails(partial, slot)) {
    for (const AddressSource& source : sources) {
      if (source.device == own) return source;
    }
  }
  const Anchor anchor = partial.anchor_of(slot);
  const NetDevice* primary = primary_net_device(partial);
  const auto merit = [&](const AddressSource& source) {
    return std::pair(source.device == primary, anchor.rank(source.device->locality));
  };
  return *std::max_element(sources.begin(), sources.end(),
                           [&](const auto& one, const auto& other) { return merit(one) < merit(other); });
}

// UCX 1.13 and 1.22 make no connection between hosts at or from an address that is on lo. The uplink's own
// address helps only in a network that it shares with peers: beyond it, the kernel sends from that of lo.
AddressSource source_for_ucx(PartialPlan& partial, const AddressSource& on_loopback) {
  constexpr int point_to_point_bits = 2;
  const NetDevice* uplink = primary_net_device(partial);
  for (const std::string& address : uplink->addresses) {
    const std::optional<Subnet> network = parse_subnet(address);
    if (!network || network->address.bits() - network->prefix_length <= point_to_point_bits) continue;
    partial.plan.findings += make_finding(
        Code::address_of_uplink,
        text("UCX cannot listen on the node's own address, which is on {}, so workers take that of {}",
             on_loopback.device->name, uplink->name),
        "If the other nodes are not in that network, move the node's address to a dummy interface.");
    return {uplink, address};
  }
  partial.plan.findings +=
      make_finding(Code::address_loopback, Severity::warning,
                   text("the node's address is on {}, where UCX accepts no connection from another node",
                        on_loopback.device->name),
                   "Move it to a dummy interface.");
  return on_loopback;
}

AddressSource checked_node_address(PartialPlan& partial) {
  AddressSource source = node_address_source(partial);
  if (source.device == nullptr && !partial.inventory.recorded) {
    throw Refusal(make_finding(Code::address_missing, "no network interface is up and has an address",
                               "Bring one up, or take it off the site's list of ignored devices."));
  }
  if (is_loopback_address(source.address) && partial.request.rails.empty()) {
    partial.plan.findings += make_finding(
        Code::address_loopback, Severity::warning,
        "only the loopback interface has an address, so no other node can reach the workers",
        "Bring a network interface up, or accept this with --presto-address=" + source.device->name + '.');
  }
  const NodeAddress& known = partial.inventory.node_address;
  if (known.lookup_timed_out && !known.is_from_slurm && partial.grant.toward_srun.address.empty() &&
      source.device != nullptr) {
    partial.plan.findings += make_finding(
        Code::address_guessed,
        text("the names in slurm.conf could not be looked up in time, so workers take the address of {}",
             source.device->name),
        "Mend the name service, list the nodes in /etc/hosts, or name the interface in --presto-address.");
  }
  const bool is_routed =
      source.device != nullptr && source.device->loopback && !is_loopback_address(source.address);
  return is_routed && partial.plan.fabric != Fabric::off ? source_for_ucx(partial, source) : source;
}

AddressSource source_for(PartialPlan& partial, const Slot& slot) {
  if (partial.request.node_address) return checked_node_address(partial);
  if (!partial.request.addresses.empty()) return best_requested_source(partial, slot);
  const std::vector<const NetDevice*> own = devices_over_rails(partial, slot);
  const bool is_on_primary =
      partial.plan.fabric == Fabric::tcp && !own.empty() && own.front() == primary_net_device(partial);
  return own.empty() || is_on_primary ? checked_node_address(partial)
                                      : preferred_address_of(partial, *own.front());
}

// The interface's first address is as good as a later one in its subnet, and is the one that UCX listens on.
AddressSource first_in_subnet(const PartialPlan& partial, const Slot& slot, AddressSource source) {
  const std::optional<Subnet> subnet = parse_subnet(source.address);
  if (!subnet || partial.plan.fabric == Fabric::off) return source;
  const std::vector<std::string>& wishes = partial.request.addresses;
  const std::optional<Subnet> wish =
      wishes.empty() ? std::nullopt : parse_subnet(wishes[wishes.size() == 1 ? 0 : slot.index]);
  for (const std::string& address : source.device->addresses) {
    const std::optional<Subnet> other = parse_subnet(address);
    if (other && other->str() == subnet->str() && (!wish || wish->holds(other->address)) &&
        std::ranges::count(source.device->later_addresses, address) == 0) {
      source.address = address;
    }
  }
  return source;
}

std::vector<std::string> addresses_under_any_grant(const PartialPlan& partial) {
  std::vector<std::string> addresses;
  if (!partial.request.addresses.empty()) {
    for (const Slot& slot : partial.plan.slots) {
      for (const AddressSource& source : requested_address_sources(partial, slot.index))
        addresses.push_back(source.address);
    }
  } else if (partial.request.rails.empty()) {
    for (const Rail& rail : partial.rails) {
      const std::vector<const NetDevice*> devices = devices_over_rails(partial, {.rails = {rail.name}});
      if (!devices.empty() && !rail.ignored)
        addresses.push_back(preferred_address_of(partial, *devices.front()).address);
    }
  }
  return addresses;
}

}  // namespace

void assign_addresses(PartialPlan& partial) {
  if (!partial.request.node_address) partial.plan.other_addresses = addresses_under_any_grant(partial);
  for (Slot& slot : partial.plan.slots) {
    const AddressSource source = first_in_subnet(partial, slot, source_for(partial, slot));
    if (source.device != nullptr) slot.address_device = source.device->name;
    if (source.address.empty()) continue;
    const std::vector<std::string> parts = split(source.address, '/');
    slot.address = parts.front();
    slot.prefix_length = static_cast<int>(parse_integer(parts.back()).value_or(0));
  }
}

}  // namespace presto
