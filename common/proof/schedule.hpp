#pragma once

#include <chrono>
#include <vector>

#include "common/proof/legs.hpp"

namespace presto {

// A mesh tries every ordered pair of up to this many nodes. In a larger one, each node meets `mesh_peers`
// others.
inline constexpr int max_nodes_for_all_pairs = 128;
inline constexpr int mesh_peers = 32;

// The rounds of a proof in which nothing goes wrong. The first is a ring, in which every slot reaches every
// slot of the next node. It also has the legs within each node, and in a step of one node only those.
std::vector<Round> schedule(int nodes, bool is_mesh);

// Tells the user what a mesh will try, and about how long that takes.
Finding announce_mesh(int nodes);

}  // namespace presto
