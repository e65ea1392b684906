#include "common/placement/address_source.hpp"

#include <optional>
#include <tuple>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/placement/ignored_devices.hpp"

namespace presto {
namespace {

// What slurm.conf tells holds for every step. srun may run on a login node of another network.
const NodeAddress& own_address(const PartialPlan& partial) {
  const NodeAddress& known = partial.inventory.node_address;
  return known.is_from_slurm || partial.grant.toward_srun.address.empty() ? known : partial.grant.toward_srun;
}

// Nothing if the site ignores its interface.
std::optional<AddressSource> usable_own_address(const PartialPlan& partial) {
  const NodeAddress& own = own_address(partial);
  const NetDevice* uplink = find_net_device(partial.inventory, own.device);
  if (uplink == nullptr || site_ignores(partial.site, {uplink->name, uplink->pci})) return std::nullopt;
  const std::optional<AddressSource> source = holder_of(partial.inventory, own.address);
  return source && can_carry_address(partial, *source->device) ? source : std::nullopt;
}

std::string offer_interfaces(const PartialPlan& partial) {
  std::vector<std::string> offers;
  for (const NetDevice& device : partial.inventory.net_devices) {
    if (!can_carry_address(partial, device)) continue;
    // Addresses differ from node to node, and would keep equal findings from merging.
    offers.push_back(device.name);
  }
  if (offers.empty()) return "Bring an interface up and give it an address.";
  return text("Give --presto-address one of {}, or a network that holds its address.", join(offers, ", "));
}

AddressSource source_by_name(const PartialPlan& partial, const std::string& name) {
  const NetDevice* device = find_net_device(partial.inventory, name);
  if (device == nullptr) {
    throw Refusal(make_finding(Code::interface_unknown, text("there is no network interface '{}'", name),
                               offer_interfaces(partial)));
  }
  if (can_carry_address(partial, *device)) return preferred_address_of(partial, *device);
  const char* fault = device->down ? "is down" : "has no address that other nodes can reach";
  if (site_ignores(partial.site, {device->name, device->pci}))
    fault = "is on the site's list of ignored devices";
  throw Refusal(make_finding(Code::address_missing, text("network interface {} {}", name, fault),
                             offer_interfaces(partial)));
}

}  // namespace

bool can_carry_address(const PartialPlan& partial, const NetDevice& device) {
  return !device.down && (partial.inventory.recorded || !device.addresses.empty()) &&
         !site_ignores(partial.site, {device.name, device.pci});
}

AddressSource preferred_address_of(const PartialPlan& partial, const NetDevice& device) {
  if (const auto own = usable_own_address(partial); own && own->device == &device) return *own;
  return {&device, device.addresses.empty() ? "" : device.addresses.front()};
}

AddressSource node_address_source(const PartialPlan& partial) {
  if (const auto own = usable_own_address(partial)) return *own;
  const NetDevice* primary = primary_net_device(partial);
  return primary != nullptr ? preferred_address_of(partial, *primary) : AddressSource{};
}

const NetDevice* primary_net_device(const PartialPlan& partial) {
  if (usable_own_address(partial)) return find_net_device(partial.inventory, own_address(partial).device);
  const auto merit = [](const NetDevice& device) {
    return std::tuple(device.primary, device.default_route, !device.pci.empty(), !device.loopback);
  };
  const NetDevice* best = nullptr;
  for (const NetDevice& device : partial.inventory.net_devices) {
    if ((best == nullptr || merit(device) > merit(*best)) && can_carry_address(partial, device))
      best = &device;
  }
  return best;
}

std::vector<AddressSource> requested_address_sources(const PartialPlan& partial, int slot) {
  const std::string& wish = partial.request.addresses[partial.request.addresses.size() == 1 ? 0 : slot];
  const auto subnet = parse_subnet(wish);
  if (!subnet) return {source_by_name(partial, wish)};
  if (partial.inventory.recorded) {
    throw Refusal(make_finding(Code::address_missing,
                               text("a recorded topology has no addresses to match against {}", wish),
                               "Name the interfaces in --presto-address, or plan on the node itself."));
  }
  std::vector<AddressSource> sources;
  for (const NetDevice& device : partial.inventory.net_devices) {
    if (!can_carry_address(partial, device)) continue;
    std::vector<std::string> addresses{preferred_address_of(partial, device).address};
    addresses.insert(addresses.end(), device.addresses.begin(), device.addresses.end());
    const auto match = std::ranges::find_if(addresses, [&](const std::string& address) {
      const std::optional<Subnet> host = parse_subnet(address);
      return host && subnet->holds(host->address);
    });
    if (match != addresses.end()) sources.push_back({&device, *match});
  }
  if (sources.size() > 1) std::erase_if(sources, [](const auto& source) { return source.device->loopback; });
  if (!sources.empty()) return sources;
  throw Refusal(make_finding(Code::address_missing,
                             text("no interface that is up has an address in {}", wish),
                             offer_interfaces(partial)));
}

}  // namespace presto
