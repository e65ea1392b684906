// Which of a node's RDMA ports form the exchange fabric, as docs/placement.md tells it.
#pragma once

#include <string>
#include <vector>

#include "common/model/plan.hpp"
#include "common/placement/port_evidence.hpp"

namespace presto {

struct PortUse {
  bool is_rail = false;  // of the fabric, though it may be down or ignored
  PortFault fault = PortFault::none;
  std::string reason;  // why no slot can have it; empty for a usable rail
};

struct FabricPorts {
  Fabric fabric = Fabric::off;     // off where `automatic` finds no usable port
  std::vector<PortUse> uses;       // one for each of Inventory.rdma_ports
  std::string evidence;            // for people: "whose ports sit on the GPUs' PCI switches"
  bool is_plain = false;           // the site or the GPUs' switches tell, and not just the rates
  bool lacks_card_at_gpu = false;  // where other GPUs have one on their switch
  Findings findings;
};

// `wanted` is an RDMA fabric, or `automatic`.
FabricPorts choose_fabric_ports(const Inventory& inventory, const Site& site, Fabric wanted);

std::vector<LeftOutPort> ports_left_out(const Inventory& inventory, const FabricPorts& ports);

}  // namespace presto
