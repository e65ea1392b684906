#include "common/placement/nearness.hpp"

#include <algorithm>

namespace presto {
namespace {

int shared_bridges(const Locality& one, const Locality& other) {
  return shared_ancestors(one, other) - static_cast<int>(one.ancestors.size()) + one.bridges;
}

}  // namespace

NumaLayout::NumaLayout(const Inventory& inventory) {
  for (const NumaNode& node : inventory.numa_nodes) {
    if (node.cpus.empty()) continue;
    nodes_.insert(node.id);
    socket_by_node_[node.id] = node.socket;
  }
}

IdSet NumaLayout::sockets_of(const IdSet& nodes) const {
  IdSet sockets;
  for (const int node : nodes) {
    if (const auto found = socket_by_node_.find(node); found != socket_by_node_.end()) {
      sockets.insert(found->second);
    }
  }
  return sockets;
}

IdSet NumaLayout::nodes_on(const IdSet& sockets) const {
  IdSet nodes;
  for (const auto& [node, socket] : socket_by_node_) {
    if (sockets.contains(socket)) nodes.insert(node);
  }
  return nodes;
}

bool NumaLayout::locates(const Locality& locality) const {
  return nodes_.size() == 1 || (!locality.numa_nodes.empty() && locality.numa_nodes.size() < nodes_.size());
}

int shared_ancestors(const Locality& one, const Locality& other) {
  const std::size_t most = std::min(one.ancestors.size(), other.ancestors.size());
  std::size_t shared = 0;
  while (shared < most && one.ancestors[shared] == other.ancestors[shared]) ++shared;
  return static_cast<int>(shared);
}

// Below the host bridge comes a root port, and only then a switch.
bool share_pci_switch(const Locality& one, const Locality& other) {
  return shared_bridges(one, other) > 1;
}

Anchor::Anchor(const NumaLayout& layout, const Locality* gpu, const IdSet& slot_nodes)
    : gpu_(gpu),
      nodes_(gpu != nullptr && layout.locates(*gpu) ? gpu->numa_nodes : slot_nodes),
      socket_nodes_(layout.nodes_on(layout.sockets_of(nodes_))),
      layout_(&layout) {}

int Anchor::rank(const Locality& device) const {
  if (gpu_ != nullptr) return shared_ancestors(*gpu_, device);
  // To a slot that spans the machine, a device that could be anywhere is as near as any.
  if (nodes_.includes(layout_->nodes())) return static_cast<int>(Proximity::numa_node);
  return static_cast<int>(proximity(device));
}

Proximity Anchor::proximity(const Locality& device) const {
  if (gpu_ != nullptr) {
    if (share_pci_switch(*gpu_, device)) return Proximity::pci_switch;
    if (shared_bridges(*gpu_, device) == 1 && layout_->locates(device)) return Proximity::host_bridge;
  }
  if (!layout_->locates(device)) return Proximity::unknown;
  if (nodes_.intersects(device.numa_nodes)) return Proximity::numa_node;
  return socket_nodes_.intersects(device.numa_nodes) ? Proximity::socket : Proximity::other_socket;
}

}  // namespace presto
