// proof.json, kept small as it is read: a mesh of a thousand nodes has a million legs.
#pragma once

#include <cstdint>
#include <istream>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/model/worker.hpp"

namespace presto {

struct LegEnd {
  std::uint32_t node = 0;  // in ProofSummary::nodes
  std::uint32_t slot = 0;

  friend auto operator<=>(const LegEnd&, const LegEnd&) = default;
};

struct ProvenLeg {
  LegEnd from;
  LegEnd to;
  double gbps = 0;  // 0: not measured
  bool ok = false;
};

struct ProofSummary {
  std::string mode;
  std::vector<std::string> nodes;       // the step's first, in its order
  std::map<LegEnd, std::string> rails;  // of each slot
  std::vector<ProvenLeg> legs;          // those that failed, then from the slowest to those without a rate
  std::size_t failed = 0;
  std::size_t slow = 0;  // at under half the rate that a quarter of the legs reach
  std::optional<double> lowest_gbps;
  std::optional<double> highest_gbps;

  std::string name_end(LegEnd end) const;  // "gpu3 slot 0"

  // What `count` legs from `first` on have in common: "all at rail mlx5_0:1 of gpu3", "9 at gpu3; 7 at gpu8".
  std::string name_shared_ends(std::size_t first, std::size_t count) const;
};

// Throws std::exception if the file is damaged or of a later version.
ProofSummary summarize_proof(std::istream& file, const std::vector<Worker>& workers);

}  // namespace presto
