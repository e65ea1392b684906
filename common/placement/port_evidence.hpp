// What each RDMA port shows of the network that it leads to.
#pragma once

#include <string>
#include <vector>

#include "common/base/ip_address.hpp"
#include "common/model/card_models.hpp"
#include "common/model/inventory.hpp"
#include "common/model/site.hpp"

namespace presto {

// Why a port cannot carry the exchange, whatever the other ports are.
enum class PortFault { none, ignored, foreign, switch_management, virtual_function, down, unaddressed };

// What sets a port apart from the others of its model, where those serve its GPU or socket without it.
enum class PortExtra { none, default_route, unlike_card, other_network };

struct PortEvidence {
  const RdmaPort* port = nullptr;
  const CardModel* model = nullptr;
  PortFault fault = PortFault::none;
  PortExtra extra = PortExtra::none;
  std::string card;  // equal for the functions of one card
  double gbps = 0;   // its rate; where that is unknown, what its model and PCI link allow
  IdSet gpus;        // those with which it shares a PCI switch, by their place in gpu_places()
  IdSet sockets;     // empty if the machine does not tell
  bool has_default_route = false;
  std::vector<Subnet> networks;  // of its interfaces

  bool is_usable() const { return fault == PortFault::none; }
  bool is_dpu() const { return model->role == CardRole::dpu; }
};

using PortList = std::vector<const PortEvidence*>;

// Where the node's GPUs sit: NVIDIA's, or without any those of other vendors.
std::vector<Locality> gpu_places(const Inventory& inventory);

// One for each of Inventory.rdma_ports.
std::vector<PortEvidence> gather_port_evidence(const Inventory& inventory, const Site& site);

// For people.
std::string describe_fault(PortFault fault);
std::string other_link_layer(Fabric own, Fabric fabric);

}  // namespace presto
