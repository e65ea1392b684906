// proof.json, summed up as it is read: a mesh of a thousand nodes has a million legs.
#pragma once

#include <cstdint>
#include <istream>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace presto {

inline constexpr std::size_t max_heat_map_side = 128;

struct LegTally {
  std::uint64_t legs = 0;
  std::uint64_t failed = 0;
  std::optional<double> lowest_gbps;
  std::optional<double> highest_gbps;

  void add(bool ok, std::optional<double> gbps);
};

struct HeatMap {
  std::vector<std::string> labels;                                // of rows and columns alike
  std::map<std::pair<std::size_t, std::size_t>, LegTally> cells;  // from, to
};

struct ProofSummary {
  std::string mode;
  LegTally all;
  HeatMap by_node;  // in a large step, neighbouring nodes share a cell
  HeatMap by_slot;
};

// `nodes` are the step's, in its order. Throws std::exception if the file is damaged or of a later version.
ProofSummary summarize_proof(std::istream& file, const std::vector<std::string>& nodes);

}  // namespace presto
