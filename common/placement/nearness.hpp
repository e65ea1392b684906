// How near a device is to a GPU or to a set of NUMA nodes.
#pragma once

#include <map>
#include <string_view>

#include "common/model/inventory.hpp"

namespace presto {

// The NUMA nodes that have CPUs, and their sockets.
class NumaLayout {
 public:
  explicit NumaLayout(const Inventory& inventory);

  const IdSet& nodes() const { return nodes_; }
  IdSet sockets_of(const IdSet& nodes) const;
  IdSet nodes_on(const IdSet& sockets) const;

  // False where the machine has several nodes and does not tell which the device is on.
  bool locates(const Locality& locality) const;

 private:
  IdSet nodes_;
  std::map<int, int> socket_by_node_;
};

// From far to near.
enum class Proximity { other_socket, unknown, socket, numa_node, host_bridge, pci_switch };

// What a slot's rails should be near to: its GPU, or else its NUMA nodes.
class Anchor {
 public:
  Anchor(const NumaLayout& layout, const Locality* gpu, const IdSet& slot_nodes);

  // Greater is nearer. Only ranks from one anchor can be compared.
  int rank(const Locality& device) const;
  Proximity proximity(const Locality& device) const;

 private:
  const Locality* gpu_;
  IdSet nodes_;
  IdSet socket_nodes_;  // all nodes on the sockets of `nodes_`
  const NumaLayout* layout_;
};

int shared_ancestors(const Locality& one, const Locality& other);
bool share_pci_switch(const Locality& one, const Locality& other);

}  // namespace presto
