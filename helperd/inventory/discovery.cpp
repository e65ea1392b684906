#include "helperd/inventory/discovery.hpp"

#include <algorithm>
#include <cerrno>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/card_models.hpp"
#include "common/model/finding.hpp"
#include "common/system/files.hpp"
#include "helperd/inventory/card_details.hpp"
#include "helperd/inventory/live_links.hpp"
#include "helperd/inventory/tidy_inventory.hpp"
#include "helperd/inventory/topology.hpp"

namespace presto {
namespace {

constexpr const char* pci_folder = "/sys/bus/pci/devices";
constexpr const char* nvidia_folder = "/proc/driver/nvidia/gpus";

using Localities = std::map<std::string, Locality>;  // by PCI address

std::string read_hardware_stamp() {
  std::string listing = read_attribute("/sys/devices/system/cpu/online");
  for (const char* folder : {pci_folder, nvidia_folder, "/sys/class/infiniband"}) {
    listing += '\n' + join(list_folder(folder), " ");
  }
  // A prolog may reserve huge pages for a job.
  for (const std::string& line : split(read_attribute("/proc/meminfo"), '\n')) {
    if (line.starts_with("HugePages_Total:") || line.starts_with("Hugetlb:")) listing += line;
  }
  return text("{:x}", std::hash<std::string>{}(listing));
}

std::string read_instance_type() {
  for (const std::string folder : {"/sys/class/dmi/id", "/sys/devices/virtual/dmi/id"}) {
    const std::string product = read_attribute(folder + "/product_name");
    if (!product.empty()) return ec2_instance_type(read_attribute(folder + "/sys_vendor"), product);
  }
  return {};
}

// hwloc's answer, corrected by the device's own numa_node: hwloc places a whole host bridge at once, and not
// at all where sysfs lacks the files that it reads.
Locality locate_function(const Inventory& inventory, const Localities& known, const PciFunction& function) {
  Locality locality{.ancestors = {machine_ancestor}};
  for (const NumaNode& node : inventory.numa_nodes) {
    if (!node.cpus.empty()) locality.numa_nodes.insert(node.id);
  }
  if (const auto found = known.find(function.address); found != known.end()) locality = found->second;
  for (const NumaNode& node : inventory.numa_nodes) {
    if (node.id != function.numa_node || node.cpus.empty()) continue;
    if (locality.numa_nodes == IdSet{node.id}) break;
    locality.numa_nodes = {node.id};
    locality.ancestors.erase(locality.ancestors.begin(), locality.ancestors.end() - locality.bridges);
    locality.ancestors.insert(locality.ancestors.begin(), node.ancestors.begin(), node.ancestors.end());
  }
  return locality;
}

Gpu read_gpu(const PciFunction& function, Locality locality) {
  Gpu gpu{
      .pci = function.address, .locality = std::move(locality), .pci_path = read_pci_path(function.address)};
  for (const std::string& line :
       split(read_attribute(text("{}/{}/information", nvidia_folder, gpu.pci)), '\n')) {
    const std::string_view value = trim(std::string_view(line).substr(line.find(':') + 1));
    if (line.starts_with("GPU UUID:")) gpu.uuid = value;
    if (line.starts_with("Device Minor:")) gpu.minor = static_cast<int>(parse_integer(value).value_or(-1));
  }
  return gpu;
}

void read_pci_devices(Inventory& inventory, const Locator& locate) {
  for (const std::string& address : list_folder(pci_folder)) {
    PciFunction function = read_pci_function(text("{}/{}", pci_folder, address));
    function.address = address;
    // One that nouveau or vfio-pci holds is out of CUDA's reach, and out of its numbering.
    if (function.is_nvidia_gpu() && (function.driver.empty() || function.driver == "nvidia")) {
      inventory.gpus.push_back(read_gpu(function, locate(function)));
    } else if (function.is_accelerator()) {
      inventory.other_accelerators.push_back(locate(function));
    }
    if (card_model_of(function.id()).role == CardRole::dma_function)
      inventory.dma_functions.push_back({address, locate(function)});
    const auto is_its_port = [&](const RdmaPort& port) { return port.pci == address; };
    if (function.is_efa() &&
        std::none_of(inventory.rdma_ports.begin(), inventory.rdma_ports.end(), is_its_port)) {
      inventory.driverless_efas.push_back(address);
    }
  }
}

// A data-direct card is as near a GPU as its DMA function is.
void place_ports_at_dma_functions(Inventory& inventory) {
  for (const DmaFunction& function : inventory.dma_functions) {
    for (RdmaPort& port : inventory.rdma_ports) {
      if (std::ranges::count(function.verbs_devices, port.device) > 0) port.locality = function.locality;
    }
  }
}

}  // namespace

Inventory discover_inventory() {
  // Taken first, so that a change during the discovery shows at the next refresh.
  Inventory inventory{.instance_type = read_instance_type(), .hardware_stamp = read_hardware_stamp()};
  std::optional<Topology> topology = Topology::of_this_node();
  if (!topology) {
    throw Refusal(make_finding(Code::inventory_failed,
                               "hwloc cannot read this machine: " + describe_errno(errno),
                               "Mount /sys and /proc, unset any HWLOC_ variable, and try lstopo."));
  }
  topology->read_processors(inventory);
  Localities known;
  std::map<std::string, double> pci_gbps;
  for (hwloc_obj_t device : topology->objects(HWLOC_OBJ_PCI_DEVICE)) {
    const std::string address = pci_function_of(device).address;
    known[address] = topology->locality_of(device, inventory);
    pci_gbps[address] = pci_gbps_of(device);
  }
  const Locator locate = [&](const PciFunction& function) {
    return locate_function(inventory, known, function);
  };
  read_live_links(inventory, locate);
  read_pci_devices(inventory, locate);
  for (RdmaPort& port : inventory.rdma_ports) port.pci_gbps = pci_gbps[port.pci];
  read_card_details(inventory);
  place_ports_at_dma_functions(inventory);
  tidy_inventory(inventory);
  return inventory;
}

bool refresh_links(Inventory& inventory) {
  if (inventory.recorded) return true;
  if (inventory.hardware_stamp != read_hardware_stamp()) return false;
  Localities known;
  for (const RdmaPort& port : inventory.rdma_ports) known[port.pci] = port.locality;
  for (const NetDevice& device : inventory.net_devices) known[device.pci] = device.locality;
  known.erase("");
  for (Gpu& gpu : inventory.gpus) gpu.pci_path = read_pci_path(gpu.pci);
  const std::vector<RdmaPort> before = inventory.rdma_ports;
  bool all_known = true;
  read_live_links(inventory, [&](const PciFunction& function) {
    all_known = all_known && (function.address.empty() || known.contains(function.address));
    return locate_function(inventory, known, function);
  });
  for (RdmaPort& port : inventory.rdma_ports) {
    const auto same = std::ranges::find(before, port.device, &RdmaPort::device);
    if (same == before.end()) continue;
    port.pci_gbps = same->pci_gbps;
    port.manages_switches = same->manages_switches;
  }
  place_ports_at_dma_functions(inventory);
  inventory.instance_type = read_instance_type();
  tidy_inventory(inventory);
  return all_known;
}

}  // namespace presto
