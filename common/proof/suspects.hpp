// Finds the fewest things whose failure would explain the bad legs, given that the others were good.
#pragma once

#include <vector>

#include "common/proof/legs.hpp"

namespace presto {

// A leg's result in its place in the step. Groups are those of ProofNode::groups().
struct TriedLeg {
  int from_node = 0;
  int to_node = 0;
  int from_group = 0;
  int to_group = 0;
  const LegResult* result = nullptr;
  bool bad = false;
  bool data_ports_blocked = false;  // the target's ephemeral ports, which only a TCP fabric needs
};

// Of two suspects that explain the same legs, the earlier kind is blamed.
enum class SuspectKind {
  everything,
  group_everywhere,  // the same rails of all nodes
  port_everywhere,   // the way into the same slot of all nodes
  between_groups,    // rails that work, but do not reach each other
  node,
  cut_off_nodes,  // several that reach each other and not the rest
  pair,           // the way from one node to one other
  both_ways,      // between two nodes
  into_node,
  out_of_node,
  group,
  into_group,
  out_of_group,
  into_slot,
  single_legs,
};

struct Suspect {
  SuspectKind kind = SuspectKind::single_legs;
  std::vector<int> nodes;  // none: all
  IdSet slots;             // groups or slots, as the kind has it; none: all
  std::vector<const TriedLeg*> explains;
};

// Every bad leg is explained by exactly one suspect.
std::vector<Suspect> find_suspects(const std::vector<TriedLeg>& legs, int nodes);

// Where the broken ways to or from several nodes meet at one node, puts that node, or its one broken group,
// in their place. A good leg clears a node, but a firewall or a dead card often lets some legs through.
void merge_ways_of_one_node(std::vector<Suspect>& suspects);

// For each node, the number of one node among those that good legs connect it with. Also tells the largest
// such part.
struct NodeParts {
  std::vector<int> part_of;
  std::vector<int> size_of;  // by part
  int largest = 0;
};

NodeParts connected_parts(const std::vector<TriedLeg>& legs, int nodes);

}  // namespace presto
