#include "helperd/inventory/topology.hpp"

#include <algorithm>
#include <cstdlib>
#include <new>
#include <span>

#include "common/base/format.hpp"

namespace presto {
namespace {

// These load GPU drivers and X11, or in pci's case repeat what hwloc reads from sysfs anyway.
constexpr std::string_view device_plugins =
    "hwloc_cuda,hwloc_nvml,hwloc_rsmi,hwloc_levelzero,hwloc_opencl,hwloc_gl,hwloc_pci";

// hwloc has no call to keep a plugin from loading, and a worker must not inherit the variable.
class PluginBlacklist {
 public:
  explicit PluginBlacklist(const char* plugins) {
    if (const char* value = std::getenv(name)) before_ = value;
    ::setenv(name, plugins, 1);
  }
  PluginBlacklist(const PluginBlacklist&) = delete;
  PluginBlacklist& operator=(const PluginBlacklist&) = delete;
  ~PluginBlacklist() { before_ ? ::setenv(name, before_->c_str(), 1) : ::unsetenv(name); }

 private:
  static constexpr const char* name = "HWLOC_PLUGINS_BLACKLIST";
  std::optional<std::string> before_;
};

IdSet ids_of_bitmap(hwloc_const_bitmap_t bitmap) {
  IdSet ids;
  if (bitmap == nullptr) return ids;
  for (int id = hwloc_bitmap_first(bitmap); id >= 0 && id <= IdSet::max_id;
       id = hwloc_bitmap_next(bitmap, id)) {
    ids.insert(id);
  }
  return ids;
}

bool is_special_memory(hwloc_obj_t node) {
  return node->subtype != nullptr && std::string_view(node->subtype) != "DRAM";
}

std::uint64_t huge_page_bytes_of(hwloc_obj_t node) {
  const auto& memory = node->attr->numanode;
  const std::span types(memory.page_types, memory.page_types_len);
  constexpr std::uint64_t largest_base_page = 64U << 10U;
  std::uint64_t bytes = 0;
  for (const auto& [size, count] : types) bytes += size > largest_base_page ? size * count : 0;
  return bytes;
}

// A file without cores does not tell which CPUs are siblings, so each counts as a core. Linux numbers the
// second threads after all the first; where the nodes look like that, likely siblings are listed together,
// so that even splits keep them together.
std::vector<int> loose_cpus_in_order(const IdSet& loose, const Inventory& inventory) {
  std::vector<int> cpus = loose.ids();
  const int half = static_cast<int>(cpus.size() / 2);
  const bool mirrored =
      std::all_of(inventory.numa_nodes.begin(), inventory.numa_nodes.end(), [&](const NumaNode& node) {
        return node.cpus.size() < cpus.size() &&
               std::all_of(node.cpus.begin(), node.cpus.end(),
                           [&](int cpu) { return node.cpus.contains(cpu < half ? cpu + half : cpu - half); });
      });
  if (mirrored && half > 0) {
    std::stable_sort(cpus.begin(), cpus.end(), [&](int one, int other) { return one % half < other % half; });
  }
  return cpus;
}

}  // namespace

Topology::Topology(const char* unwanted_plugins) {
  const PluginBlacklist blacklist(unwanted_plugins);
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) throw std::bad_alloc();
  handle_.reset(topology);
}

std::optional<Topology> Topology::of_this_node() {
  Topology topology(text("{},hwloc_xml_libxml", device_plugins).c_str());
  hwloc_topology_t handle = topology.handle_.get();
  // The x86 component visits every CPU, which a cpuset forbids. The others may be built in, not plugins.
  for (const char* component : {"x86", "cuda", "nvml", "rsmi", "levelzero", "opencl", "gl"}) {
    hwloc_topology_set_components(handle, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
  }
  hwloc_topology_set_flags(handle, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  hwloc_topology_set_type_filter(handle, HWLOC_OBJ_BRIDGE, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  // To hwloc, the DMA function of a data-direct card is not important.
  hwloc_topology_set_type_filter(handle, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
  if (hwloc_topology_load(handle) != 0) return std::nullopt;
  return topology;
}

std::optional<Topology> Topology::from_xml(const std::string& xml) {
  Topology topology(std::string(device_plugins).c_str());
  hwloc_topology_t handle = topology.handle_.get();
  hwloc_topology_set_io_types_filter(handle, HWLOC_TYPE_FILTER_KEEP_ALL);
  if (hwloc_topology_set_xmlbuffer(handle, xml.c_str(), static_cast<int>(xml.size() + 1)) != 0 ||
      hwloc_topology_load(handle) != 0) {
    return std::nullopt;
  }
  // hwloc takes any root, and "0xf...f" for endlessly many CPUs.
  const hwloc_obj* root = topology.root();
  if (root->type != HWLOC_OBJ_MACHINE || hwloc_bitmap_weight(root->cpuset) < 0) return std::nullopt;
  return topology;
}

std::vector<hwloc_obj_t> Topology::objects(hwloc_obj_type_t type) const {
  std::vector<hwloc_obj_t> found;
  for (hwloc_obj_t object = nullptr;
       (object = hwloc_get_next_obj_by_type(handle_.get(), type, object)) != nullptr;) {
    found.push_back(object);
  }
  return found;
}

std::vector<int> Topology::ancestors_of(hwloc_obj_t object) {
  ids_.try_emplace(root(), machine_ancestor);
  std::vector<int> ancestors;
  for (hwloc_obj_t above = object->parent; above != nullptr; above = above->parent) {
    if (above->type == HWLOC_OBJ_MEMCACHE) continue;
    ancestors.push_back(ids_.try_emplace(above, static_cast<int>(ids_.size())).first->second);
  }
  std::reverse(ancestors.begin(), ancestors.end());
  return ancestors;
}

// hwloc gives HBM, CXL and GPU memory the CPUs that are near it. A CPU belongs to one node only: of those
// that list it, one of ordinary memory, the narrowest, and the first, as the kernel numbers nodes with CPUs
// first.
std::vector<NumaNode> Topology::read_numa_nodes() {
  std::vector<hwloc_obj_t> found = objects(HWLOC_OBJ_NUMANODE);
  const auto claim = [](hwloc_obj_t node) {
    return std::tuple(is_special_memory(node), hwloc_bitmap_weight(node->cpuset), node->os_index);
  };
  std::sort(found.begin(), found.end(),
            [&](hwloc_obj_t one, hwloc_obj_t other) { return claim(one) < claim(other); });
  std::vector<NumaNode> nodes;
  IdSet claimed;
  for (hwloc_obj_t object : found) {
    if (object->os_index > IdSet::max_id) continue;
    NumaNode& node = nodes.emplace_back(NumaNode{.id = static_cast<int>(object->os_index),
                                                 .cpus = ids_of_bitmap(object->cpuset) - claimed,
                                                 .memory_bytes = object->attr->numanode.local_memory,
                                                 .ancestors = ancestors_of(object),
                                                 .huge_page_bytes = huge_page_bytes_of(object)});
    claimed |= node.cpus;
    hwloc_obj_t package =
        hwloc_get_next_obj_covering_cpuset_by_type(handle_.get(), object->cpuset, HWLOC_OBJ_PACKAGE, nullptr);
    if (package != nullptr) node.socket = static_cast<int>(package->logical_index);
  }
  std::sort(nodes.begin(), nodes.end(), [](const auto& one, const auto& other) { return one.id < other.id; });
  return nodes;
}

// A file recorded inside a cpuset lacks the nodes whose memory was forbidden. Their CPUs join the nearest.
void Topology::adopt_cpus_without_node(std::vector<NumaNode>& nodes) const {
  IdSet claimed;
  for (const NumaNode& node : nodes) claimed |= node.cpus;
  for (hwloc_obj_t thread : objects(HWLOC_OBJ_PU)) {
    if (thread->os_index > IdSet::max_id || claimed.contains(static_cast<int>(thread->os_index))) continue;
    auto nearest = nodes.end();
    for (hwloc_obj_t above = thread; above != nullptr && nearest == nodes.end(); above = above->parent) {
      const IdSet cpus = ids_of_bitmap(above->cpuset);
      nearest = std::find_if(nodes.begin(), nodes.end(),
                             [&](const NumaNode& node) { return node.cpus.intersects(cpus); });
    }
    if (nearest != nodes.end()) nearest->cpus.insert(static_cast<int>(thread->os_index));
  }
}

void Topology::read_processors(Inventory& inventory) {
  inventory.numa_nodes = read_numa_nodes();
  adopt_cpus_without_node(inventory.numa_nodes);
  std::map<int, int> node_of_loose_cpu;  // those that no core has yet
  for (const NumaNode& node : inventory.numa_nodes) {
    for (const int cpu : node.cpus) node_of_loose_cpu[cpu] = node.id;
  }
  for (hwloc_obj_t object : objects(HWLOC_OBJ_CORE)) {
    Core core;
    for (const int cpu : ids_of_bitmap(object->cpuset)) {
      const auto entry = node_of_loose_cpu.extract(cpu);
      if (entry.empty()) continue;
      if (core.cpus.empty()) core.numa_node = entry.mapped();
      core.cpus.insert(cpu);
    }
    if (!core.cpus.empty()) inventory.cores.push_back(std::move(core));
  }
  IdSet loose;
  for (const auto& [cpu, node] : node_of_loose_cpu) loose.insert(cpu);
  for (const int cpu : loose_cpus_in_order(loose, inventory)) {
    inventory.cores.push_back({{cpu}, node_of_loose_cpu[cpu]});
  }
}

Locality Topology::locality_of(hwloc_obj_t device, const Inventory& inventory) {
  Locality locality{.ancestors = ancestors_of(device)};
  hwloc_obj_t above = device->parent;
  for (; hwloc_obj_type_is_io(above->type) != 0; above = above->parent) ++locality.bridges;
  // A device on a node without CPUs is near those of the first object above it that has some.
  for (; above != nullptr && locality.numa_nodes.empty(); above = above->parent) {
    const IdSet cpus = ids_of_bitmap(above->cpuset);
    for (const NumaNode& node : inventory.numa_nodes) {
      if (node.cpus.intersects(cpus)) locality.numa_nodes.insert(node.id);
    }
  }
  return locality;
}

PciFunction pci_function_of(hwloc_obj_t pci_device) {
  const auto& pci = pci_device->attr->pcidev;
  return {.address = text("{:04x}:{:02x}:{:02x}.{:x}", pci.domain, pci.bus, pci.dev, pci.func),
          .vendor = pci.vendor_id,
          .device = pci.device_id,
          .device_class = pci.class_id};
}

double pci_gbps_of(hwloc_obj_t pci_device) {
  return pci_device->type == HWLOC_OBJ_PCI_DEVICE ? 8.0 * pci_device->attr->pcidev.linkspeed : 0;
}

std::string info_of(hwloc_obj_t object, const std::string& name) {
  const char* value = hwloc_obj_get_info_by_name(object, name.c_str());
  return value != nullptr ? value : "";
}

}  // namespace presto
