#include "common/proof/schedule.hpp"

#include "common/base/format.hpp"
#include "common/base/strings.hpp"

namespace presto {
namespace {

// More than a rail of 800 Gb/s carries in the time, so it is the time that ends a measurement.
constexpr int mesh_megabytes = 16384;
constexpr int mesh_milliseconds = 150;
constexpr int mesh_round_overhead_milliseconds = 100;

int mesh_rounds(int nodes) {
  return nodes <= max_nodes_for_all_pairs ? nodes - 1 : mesh_peers;
}

}  // namespace

std::vector<Round> schedule(int nodes, bool is_mesh) {
  if (nodes < 2) return {Round{.distance = 0, .within_nodes = true}};
  if (!is_mesh) return {Round{.within_nodes = true}};
  std::vector<Round> rounds;
  const int count = mesh_rounds(nodes);
  for (int round = 0; round < count; ++round) {
    // Spread evenly, so that near and far nodes are both met.
    rounds.push_back({.distance = 1 + round * (nodes - 1) / count,
                      .all_slots = round == 0,
                      .timed_megabytes = mesh_megabytes,
                      .timed_milliseconds = mesh_milliseconds,
                      .within_nodes = round == 0});
  }
  return rounds;
}

Finding announce_mesh(int nodes) {
  const int rounds = mesh_rounds(nodes);
  const int seconds = 1 + rounds * (mesh_milliseconds + mesh_round_overhead_milliseconds) / 1000;
  const std::string pairs = nodes <= max_nodes_for_all_pairs
                                ? text("all {} ordered pairs of nodes", nodes * rounds)
                                : text("each node against {} others, since the step has more than {} nodes",
                                       rounds, max_nodes_for_all_pairs);
  return make_finding(Code::mesh_planned, text("measuring {}: {}, about {} s", pairs,
                                               counted(static_cast<std::size_t>(rounds), "round"), seconds));
}

}  // namespace presto
