#include "helperd/inventory/recorded_devices.hpp"

#include <algorithm>
#include <set>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/card_models.hpp"
#include "helperd/inventory/tidy_inventory.hpp"

namespace presto {
namespace {

constexpr unsigned ethernet_class = 0x0200;
constexpr int max_recorded_ports = 255;

bool is_interface(hwloc_obj_t os_device) {
  return os_device->attr->osdev.type == HWLOC_OBJ_OSDEV_NETWORK;
}

std::vector<hwloc_obj_t> os_devices_of(hwloc_obj_t parent) {
  std::vector<hwloc_obj_t> devices;
  for (hwloc_obj_t child = parent->io_first_child; child != nullptr; child = child->next_sibling) {
    if (child->type == HWLOC_OBJ_OS_DEVICE && child->name != nullptr) devices.push_back(child);
  }
  return devices;
}

// An IPoIB hardware address has 20 bytes where Ethernet's has 6.
std::optional<Fabric> fabric_under(hwloc_obj_t interface) {
  const std::size_t bytes = split(info_of(interface, "Address"), ':').size();
  if (bytes == 20) return Fabric::ib;
  return bytes == 6 ? std::optional(Fabric::roce) : std::nullopt;
}

// Old files do not tell an interface's port. Of a card with both kinds, port 1 is the InfiniBand one.
std::vector<hwloc_obj_t> interfaces_over(hwloc_obj_t verbs_device, int port) {
  std::vector<hwloc_obj_t> devices = os_devices_of(verbs_device->parent);
  std::erase_if(devices, [&](hwloc_obj_t device) {
    return !is_interface(device) || parse_integer(info_of(device, "Port")).value_or(1) != port;
  });
  if (std::any_of(devices.begin(), devices.end(), [](auto* d) { return fabric_under(d) == Fabric::ib; })) {
    std::erase_if(devices, [](hwloc_obj_t device) { return fabric_under(device) == Fabric::roce; });
  }
  return devices;
}

// hwloc does not record the link layer. The network device or the LID shows it port by port, which matters
// for cards that can do both; the PCI class is the last resort.
Fabric recorded_fabric(const PciFunction& function, hwloc_obj_t verbs_device, int port) {
  constexpr unsigned chelsio_vendor = 0x1425;  // iWARP
  constexpr unsigned cisco_vendor = 0x1137;    // usNIC
  const auto about_port = [&](const char* key) { return info_of(verbs_device, text("Port{}{}", port, key)); };
  if (function.is_efa()) return Fabric::efa;
  // The GID of any vendor's iWARP port is its MAC address and then zeroes.
  const std::string gid = about_port("GID0");
  const bool is_iwarp = gid.ends_with(":0000:0000:0000:0000:0000") && !gid.starts_with("fe80:") &&
                        !gid.starts_with("0000:0000:0000:");
  if (is_iwarp || function.vendor == chelsio_vendor || function.vendor == cisco_vendor) return Fabric::off;
  for (hwloc_obj_t interface : interfaces_over(verbs_device, port)) {
    if (const auto fabric = fabric_under(interface)) return *fabric;
  }
  const std::string lid = about_port("LID");
  if (!lid.empty() && lid != "0x0") return Fabric::ib;
  // An InfiniBand port is not active before it has a LID.
  if (!lid.empty() && about_port("State") == "4") return Fabric::roce;
  return function.device_class == ethernet_class ? Fabric::roce : Fabric::ib;
}

class RecordedDevices {
 public:
  RecordedDevices(Topology& topology, Inventory& inventory) : topology_(topology), inventory_(inventory) {}

  void read() {
    // Paravirtual devices, such as Hyper-V's, hang from the tree without a PCI device.
    std::vector<hwloc_obj_t> loose = topology_.objects(HWLOC_OBJ_OS_DEVICE);
    std::map<std::string, int> holders;
    for (hwloc_obj_t device : loose) ++holders[info_of(device, "Address")];
    std::erase_if(loose, [](hwloc_obj_t device) {
      return device->name == nullptr || device->parent->type == HWLOC_OBJ_PCI_DEVICE;
    });
    for (hwloc_obj_t device : loose) {
      // More than two hold an address that was blanked before the file was shared.
      const std::string address = info_of(device, "Address");
      if (fabric_under(device) && holders[address] == 2) paravirtual_[address] = device->name;
    }
    for (hwloc_obj_t device : topology_.objects(HWLOC_OBJ_PCI_DEVICE)) add_pci_device(device);
    for (hwloc_obj_t device : loose) add_os_device(device, {}, topology_.locality_of(device, inventory_));
    tidy_inventory(inventory_);
    guess_links();
  }

 private:
  // A virtual function serves the paravirtual interface with its MAC address, which has the IP address.
  std::string name_of_interface(hwloc_obj_t interface) const {
    const auto served = paravirtual_.find(info_of(interface, "Address"));
    return served != paravirtual_.end() ? served->second : interface->name;
  }

  void add_pci_device(hwloc_obj_t pci_device) {
    const PciFunction function = pci_function_of(pci_device);
    const Locality locality = topology_.locality_of(pci_device, inventory_);
    const std::size_t ports_before = inventory_.rdma_ports.size();
    std::string uuid;
    for (hwloc_obj_t device : os_devices_of(pci_device)) {
      add_os_device(device, function, locality);
      if (uuid.empty()) uuid = info_of(device, "NVIDIAUUID");
    }
    if (function.is_nvidia_gpu()) {
      inventory_.gpus.push_back({.pci = function.address, .uuid = uuid, .locality = locality});
    } else if (function.is_accelerator()) {
      inventory_.other_accelerators.push_back(locality);
    }
    if (card_model_of(function.id()).role == CardRole::dma_function)
      inventory_.dma_functions.push_back({function.address, locality});
    if (function.is_efa() && inventory_.rdma_ports.size() == ports_before) {
      inventory_.driverless_efas.push_back(function.address);
    }
  }

  void add_os_device(hwloc_obj_t device, const PciFunction& function, const Locality& locality) {
    constexpr unsigned usb_class = 0x0c03;
    if (device->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS) add_ports(device, function, locality);
    // An interface on USB leads to the board's management controller.
    if (!is_interface(device) || function.device_class == usb_class) return;
    const std::string name = name_of_interface(device);
    if (!interface_names_.insert(name).second) return;
    inventory_.net_devices.push_back(
        {.name = name, .pci = function.address, .pci_id = function.id(), .locality = locality});
  }

  void add_ports(hwloc_obj_t verbs_device, const PciFunction& function, const Locality& locality) {
    std::map<int, std::string> states;
    for (int port = 1; port <= max_recorded_ports; ++port) {
      std::string state = info_of(verbs_device, text("Port{}State", port));
      if (!state.empty()) states[port] = std::move(state);
    }
    if (states.empty()) states[1] = "";
    for (const auto& [number, state] : states) {
      RdmaPort port{.device = verbs_device->name,
                    .port = number,
                    .fabric = recorded_fabric(function, verbs_device, number),
                    .down = !state.empty() && state != "4" && state != "5",  // ACTIVE, ACTIVE_DEFER
                    .pci = function.address,
                    .locality = locality,
                    .pci_id = function.id(),
                    .pci_gbps = pci_gbps_of(verbs_device->parent)};
      if (port.fabric == Fabric::ib && !port.down)
        port.subnet = subnet_prefix_of(info_of(verbs_device, text("Port{}GID0", number)));
      for (hwloc_obj_t interface : interfaces_over(verbs_device, number)) {
        port.net_devices.push_back(name_of_interface(interface));
      }
      inventory_.rdma_ports.push_back(std::move(port));
    }
  }

  // A file has neither link state nor routes. An interface over a dead port is down, and the primary one is
  // taken to be the first card of the commonest Ethernet model.
  void guess_links() {
    std::map<std::string, const RdmaPort*> port_under;
    for (const RdmaPort& port : inventory_.rdma_ports) {
      for (const std::string& name : port.net_devices) port_under.try_emplace(name, &port);
    }
    std::vector<NetDevice*> ethernet;
    std::map<std::string, int> cards;
    for (NetDevice& device : inventory_.net_devices) {
      const RdmaPort* port = port_under[device.name];
      device.down = port != nullptr && port->down;
      if (device.down || (port != nullptr && port->fabric == Fabric::ib)) continue;
      ethernet.push_back(&device);
      cards[device.pci_id] += device.pci.ends_with(".0") ? 1 : 0;
    }
    const auto primary = std::max_element(
        ethernet.begin(), ethernet.end(),
        [&](const auto* one, const auto* other) { return cards[one->pci_id] < cards[other->pci_id]; });
    if (primary != ethernet.end()) (*primary)->primary = true;
  }

  Topology& topology_;
  Inventory& inventory_;
  std::map<std::string, std::string> paravirtual_;  // interface names by MAC address
  std::set<std::string> interface_names_;
};

}  // namespace

Inventory inventory_of_recording(Topology& topology) {
  Inventory inventory{.recorded = true};
  inventory.instance_type =
      ec2_instance_type(info_of(topology.root(), "DMISysVendor"), info_of(topology.root(), "DMIProductName"));
  topology.read_processors(inventory);
  RecordedDevices(topology, inventory).read();
  return inventory;
}

}  // namespace presto
