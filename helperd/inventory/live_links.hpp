// This node's network devices and verbs ports, from netlink and sysfs.
#pragma once

#include <functional>

#include "common/model/inventory.hpp"
#include "helperd/inventory/pci_function.hpp"

namespace presto {

using Locator = std::function<Locality(const PciFunction&)>;

// Replaces net_devices, rdma_ports and node_address. Throws Refusal.
void read_live_links(Inventory& inventory, const Locator& locate);

}  // namespace presto
