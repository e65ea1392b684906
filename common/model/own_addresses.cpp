#include "common/model/own_addresses.hpp"

#include <algorithm>

namespace presto {
namespace {

std::string without_prefix_length(const std::string& address) {
  return address.substr(0, address.find('/'));
}

bool is_host_prefix(const std::string& address) {
  const std::optional<Subnet> subnet = parse_subnet(address);
  return subnet && subnet->prefix_length == subnet->address.bits();
}

bool is_on_link(const NetDevice& device, const std::string& host) {
  const std::optional<IpAddress> target = parse_ip_address(host);
  return target && std::ranges::any_of(device.addresses, [&](const std::string& address) {
           const std::optional<Subnet> subnet = parse_subnet(address);
           return subnet && subnet->holds(*target);
         });
}

}  // namespace

const NetDevice* find_net_device(const Inventory& inventory, std::string_view name) {
  const auto found = std::ranges::find(inventory.net_devices, name, &NetDevice::name);
  return found == inventory.net_devices.end() ? nullptr : &*found;
}

std::optional<AddressSource> holder_of(const Inventory& inventory, const std::string& address) {
  std::optional<AddressSource> holder;
  for (const NetDevice& device : inventory.net_devices) {
    const auto found = std::ranges::find(device.addresses, address, without_prefix_length);
    if (device.down || found == device.addresses.end()) continue;
    // An unnumbered link repeats the address of lo, and UCX then takes it for that of lo.
    if (!holder || device.loopback) holder = {&device, *found};
  }
  return holder;
}

bool is_loopback_address(const std::string& address) {
  return address.starts_with("127.") || without_prefix_length(address) == "::1";
}

NodeAddress as_node_address(const Inventory& inventory, const AddressSource& source) {
  NodeAddress own{.address = without_prefix_length(source.address), .device = source.device->name};
  // With routing to the host, the address is alone on lo or on a dummy interface, where no traffic leaves.
  const bool is_routed =
      source.device->loopback ||
      (source.device->pci.empty() && std::ranges::all_of(source.device->addresses, is_host_prefix));
  const auto uplink = std::ranges::find(inventory.net_devices, true, &NetDevice::default_route);
  if (is_routed && uplink != inventory.net_devices.end()) own.device = uplink->name;
  return own;
}

std::optional<NodeAddress> address_toward(const Inventory& inventory, const std::string& host,
                                          const Route& route) {
  std::optional<AddressSource> source = holder_of(inventory, route.is_local ? host : route.source);
  if (!source || is_loopback_address(source->address)) return std::nullopt;
  if (route.is_local) {
    // A lone address beside an interface's own is a service's, and may move to another host.
    if (is_host_prefix(source->address) && !source->device->loopback)
      source->address = source->device->addresses.front();
    return as_node_address(inventory, *source);
  }
  const NetDevice* device = find_net_device(inventory, route.device);
  if (device == nullptr || (device->default_route && !is_on_link(*device, host))) return std::nullopt;
  return NodeAddress{.address = route.source, .device = route.device};
}

}  // namespace presto
