// hwloc's tree, and what live and recorded inventories both take from it.
#pragma once

#include <hwloc.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/model/inventory.hpp"
#include "helperd/inventory/pci_function.hpp"

namespace presto {

class Topology {
 public:
  // Both return nothing if hwloc cannot load it.
  static std::optional<Topology> of_this_node();
  static std::optional<Topology> from_xml(const std::string& xml);

  // Fills in cores and numa_nodes.
  void read_processors(Inventory& inventory);

  // `inventory` must have its NUMA nodes.
  Locality locality_of(hwloc_obj_t device, const Inventory& inventory);

  hwloc_obj_t root() const { return hwloc_get_root_obj(handle_.get()); }
  std::vector<hwloc_obj_t> objects(hwloc_obj_type_t type) const;

 private:
  struct Destroy {
    void operator()(hwloc_topology_t topology) const { hwloc_topology_destroy(topology); }
  };

  explicit Topology(const char* unwanted_plugins);
  std::vector<int> ancestors_of(hwloc_obj_t object);
  std::vector<NumaNode> read_numa_nodes();
  void adopt_cpus_without_node(std::vector<NumaNode>& nodes) const;

  std::unique_ptr<hwloc_topology, Destroy> handle_;
  std::map<hwloc_obj_t, int> ids_;
};

// The id that every list of ancestors starts with.
inline constexpr int machine_ancestor = 0;

PciFunction pci_function_of(hwloc_obj_t pci_device);

// Of its PCI link; 0 if unknown, or if it is no PCI device.
double pci_gbps_of(hwloc_obj_t pci_device);

// Empty if the object lacks it.
std::string info_of(hwloc_obj_t object, const std::string& name);

}  // namespace presto
