#include "helperd/inventory/live_links.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/counter_files.hpp"
#include "common/system/files.hpp"
#include "helperd/inventory/net_links.hpp"
#include "helperd/inventory/node_address.hpp"
#include "helperd/inventory/tidy_inventory.hpp"

namespace presto {
namespace {

// "4: ACTIVE" and "200 Gb/sec (4X HDR)" both start with their number.
template <typename Number>
Number leading_number(const std::string& attribute, Number otherwise) {
  std::from_chars(attribute.data(), attribute.data() + attribute.size(), otherwise);
  return otherwise;
}

// The card under an interface, also through VLANs and bonds; for a bond, that of its first member.
PciFunction card_of_interface(const std::vector<Link>& links, const std::string& name) {
  for (const std::string& lower : links_under(links, name)) {
    PciFunction function = read_pci_function(text("/sys/class/net/{}/device", lower));
    if (!function.address.empty()) return function;
  }
  return {};
}

// The interfaces that sit right on a port: a soft device's parent, those that RoCE's GIDs name, and those of
// the same PCI function.
std::vector<std::string> interfaces_on_port(const std::string& folder, int port) {
  std::vector<std::string> names{read_attribute(folder + "/parent")};
  // The first GIDs are the port's own interface's. The table has hundreds more, for what is stacked on it.
  for (int gid = 0; gid < 2; ++gid) {
    names.push_back(read_attribute(text("{}/ports/{}/gid_attrs/ndevs/{}", folder, port, gid)));
  }
  for (const std::string& name : list_folder(folder + "/device/net")) {
    const auto from_zero = read_integer_attribute(text("{}/device/net/{}/dev_port", folder, name));
    if (from_zero.value_or(0) + 1 == port) names.push_back(name);
  }
  std::erase(names, "");
  return names;
}

// A card may have further devices for its subnet manager alone, to which the kernel gives no device file.
bool is_for_management(const std::string& device) {
  const std::string folder = text("/sys/class/infiniband/{}/device/infiniband_verbs", device);
  const std::vector<std::string> files = list_folder(folder);
  return !files.empty() && std::all_of(files.begin(), files.end(), [&](const std::string& file) {
    const std::string owner = read_attribute(text("{}/{}/ibdev", folder, file));
    return !owner.empty() && owner != device;
  });
}

Fabric live_fabric(const std::string& folder, int port, const PciFunction& function) {
  constexpr int channel_adapter = 1;  // iWARP and usNIC devices are on Ethernet too, with other node types
  if (function.is_efa()) return Fabric::efa;
  if (leading_number(read_attribute(folder + "/node_type"), channel_adapter) != channel_adapter)
    return Fabric::off;
  const std::string link_layer = read_attribute(text("{}/ports/{}/link_layer", folder, port));
  if (link_layer == "InfiniBand") return Fabric::ib;
  return link_layer == "Ethernet" ? Fabric::roce : Fabric::off;
}

// Most sites leave every subnet the default prefix, but all ports of one have the same subnet manager.
std::string subnet_of_port(const std::string& folder) {
  const std::string prefix = subnet_prefix_of(read_attribute(folder + "/gids/0"));
  const std::string manager = read_attribute(folder + "/sm_lid");
  return manager.empty() ? prefix : text("{}/{}", prefix, manager);
}

// Each entry is a question to the firmware, and a table has 128 or more. Subnet managers fill it from the
// start, but leave gaps where they take a key out. Nothing is known of a table that goes on beyond these.
std::vector<int> partition_keys_of_port(const std::string& folder) {
  constexpr int entries_read = 16;
  constexpr int partition_bits = 0x7fff;
  std::vector<int> keys;
  for (int index = 0; index < entries_read; ++index) {
    const std::string entry = read_attribute(text("{}/pkeys/{}", folder, index));
    if (entry.empty()) break;
    const auto key = static_cast<int>(std::strtol(entry.c_str(), nullptr, 16));
    if ((key & partition_bits) == 0) continue;
    if (index == entries_read - 1) return {};
    keys.push_back(key);
  }
  return keys;
}

RdmaPort read_verbs_port(const std::string& device, int number, const std::vector<Link>& links,
                         const Locator& locate) {
  constexpr int active = 4;  // below it a port carries no data: DOWN, INIT, ARMED
  const std::string folder = "/sys/class/infiniband/" + device;
  const std::vector<std::string> interfaces = interfaces_on_port(folder, number);
  PciFunction function = read_pci_function(folder + "/device");
  RdmaPort port{
      .device = device,
      .port = number,
      .fabric = live_fabric(folder, number, function),
      .down = leading_number(read_attribute(text("{}/ports/{}/state", folder, number)), active) < active,
      .rate_gbps = leading_number(read_attribute(text("{}/ports/{}/rate", folder, number)), 0.0)};
  // Soft-RoCE is where the card under its interface is.
  if (function.vendor == 0 && function.address.empty() && !interfaces.empty()) {
    function = card_of_interface(links, interfaces.front());
    port.soft_roce = port.fabric == Fabric::roce;
  }
  port.pci = function.address;
  port.pci_id = function.id();
  port.locality = locate(function);
  if (!port.soft_roce) port.physical_function = read_pci_function(folder + "/device/physfn").address;
  port.pci_path = read_pci_path(port.pci);
  if (port.fabric == Fabric::ib && !port.down) {
    port.subnet = subnet_of_port(text("{}/ports/{}", folder, number));
    port.partition_keys = partition_keys_of_port(text("{}/ports/{}", folder, number));
  }
  // A subnet manager's own packets stay far below this.
  constexpr std::uint64_t data_bytes = std::uint64_t{64} << 20U;
  if (port.down) port.was_in_use = read_rail_traffic(port.name()).received_bytes > data_bytes;
  for (const std::string& interface : interfaces) {
    for (const std::string& name : links_over(links, interface)) {
      if (std::count(port.net_devices.begin(), port.net_devices.end(), name) == 0)
        port.net_devices.push_back(name);
    }
  }
  return port;
}

}  // namespace

void read_live_links(Inventory& inventory, const Locator& locate) {
  const std::vector<Link> links = read_links();
  std::vector<NetDevice> net_devices;
  for (const Link& link : links) {
    const PciFunction card = card_of_interface(links, link.name);
    net_devices.push_back({link.name, !link.up, false, link.loopback, link.addresses, card.address, card.id(),
                           locate(card), link.default_route, link.later_addresses,
                           read_pci_path(card.address)});
  }
  std::vector<RdmaPort> ports;
  for (const std::string& device : list_folder("/sys/class/infiniband")) {
    if (is_for_management(device)) continue;
    std::vector<std::string> numbers = list_folder(text("/sys/class/infiniband/{}/ports", device));
    if (numbers.empty()) numbers = {"1"};
    for (const std::string& number : numbers) {
      ports.push_back(read_verbs_port(device, leading_number(number, 1), links, locate));
    }
  }
  inventory.net_devices = std::move(net_devices);
  inventory.rdma_ports = std::move(ports);
  settle_node_address(inventory, links);
}

}  // namespace presto
