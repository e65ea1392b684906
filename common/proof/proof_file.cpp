#include "common/proof/proof_file.hpp"

#include <cmath>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"

namespace presto {
namespace {

// All of a leg's entry but its two ends.
std::string leg_facts(const LegResult& leg, std::size_t round_number) {
  Json facts{{"round", round_number},
             {"ok", leg.outcome == LegOutcome::passed},
             {"gbps", leg.gbps > 0 ? Json(std::round(leg.gbps * 1e4) / 1e4) : Json()},
             {"transports", split(leg.transports, ',')},
             {"outcome", name_of(leg.outcome)}};
  if (!leg.error.empty()) facts["error"] = leg.error;
  return dump_json(facts).substr(1);
}

}  // namespace

// A line for each entry, and no tree of them all, since a step of 1,000 nodes has 64,000 legs.
std::string render_proof_file(const Proof& proof) {
  const int nodes = static_cast<int>(proof.nodes.size());
  std::vector<std::string> legs;
  std::vector<std::string> rails;
  for (std::size_t number = 0; number < proof.rounds.size(); ++number) {
    const RoundResult& round = proof.rounds[number];
    for (int node = 0; node < nodes; ++node) {
      const std::vector<int> groups = proof.nodes[node].groups();
      const std::string from = dump_json(proof.nodes[node].name);
      for (const LegResult& leg : round.nodes[node].legs) {
        const std::string to = dump_json(proof.nodes[round.round.target_of(node, nodes)].name);
        const std::string facts = leg_facts(leg, number);
        for (int slot = 0; slot < std::ssize(groups); ++slot) {
          if (groups[slot] != leg.from_slot) continue;
          legs.push_back(text(R"({{"from":{{"node":{},"slot":{}}},"to":{{"node":{},"slot":{}}},{})", from,
                              slot, to, leg.to_slot, facts));
        }
      }
      if (number > 0 && round.round.rail < 0) continue;
      for (const RailReading& reading : round.nodes[node].rails) {
        rails.push_back(dump_json({{"node", proof.nodes[node].name},
                                   {"rail", reading.rail},
                                   {"round", number},
                                   {"payload_bytes", reading.expected_bytes},
                                   {"counters", reading.counted}}));
      }
    }
  }
  return text("{{\"version\":1,\"mode\":\"{}\",\n\"legs\":[\n{}\n],\n\"rails\":[\n{}\n]}}\n",
              proof.is_mesh ? "mesh" : "fabric", join(legs, ",\n"), join(rails, ",\n"));
}

}  // namespace presto
