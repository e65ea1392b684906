// Ports that are alike, and which kind of them is most likely the fabric.
#pragma once

#include <vector>

#include "common/placement/port_evidence.hpp"

namespace presto {

// A port that is this many times faster than another is of another class.
inline constexpr double far_faster = 4;

// Ports of one link layer, card model, rate and InfiniBand subnet.
struct PortKind {
  PortList ports;
  IdSet gpus;  // on their PCI switches; none if that is no evidence
  double total_gbps = 0;
  bool has_default_route = false;

  const PortEvidence& first() const { return *ports.front(); }
  bool is_one_card() const { return first().card == ports.back()->card; }
  bool is_front_end() const { return has_default_route || first().is_dpu(); }
};

// The likeliest first. Equally likely ones stay in PCI order, so that equal nodes choose alike. For that, a
// kind also counts the cards of its model that are down.
std::vector<PortKind> rank_port_kinds(const PortList& ports, const PortList& of_dead_cards);

bool is_same_model(const PortEvidence& one, const PortEvidence& other);

// True where either subnet is unknown.
bool is_same_subnet(const PortEvidence& one, const PortEvidence& other);

}  // namespace presto
