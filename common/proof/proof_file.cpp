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

void add_legs(std::vector<std::string>& entries, const std::vector<LegResult>& legs, const ProofNode& from,
              const ProofNode& to, std::size_t round_number) {
  const std::vector<int> groups = from.groups();
  const std::string from_name = dump_json(from.name);
  const std::string to_name = dump_json(to.name);
  for (const LegResult& leg : legs) {
    const std::string facts = leg_facts(leg, round_number);
    for (int slot = 0; slot < std::ssize(groups); ++slot) {
      if (groups[slot] != leg.from_slot) continue;
      entries.push_back(text(R"({{"from":{{"node":{},"slot":{}}},"to":{{"node":{},"slot":{}}},{})", from_name,
                             slot, to_name, leg.to_slot, facts));
    }
  }
}

}  // namespace

// A line for each entry, and no tree of them all, since a step of 1,000 nodes has 64,000 legs.
std::string render_proof_file(const Proof& proof) {
  const int nodes = static_cast<int>(proof.nodes.size());
  std::vector<std::string> legs;
  std::vector<std::string> local_legs;
  std::vector<std::string> rails;
  for (std::size_t number = 0; number < proof.rounds.size(); ++number) {
    const RoundResult& round = proof.rounds[number];
    for (int node = 0; node < nodes; ++node) {
      const ProofNode& own = proof.nodes[node];
      if (const int target = round.round.target_of(node, nodes); target >= 0)
        add_legs(legs, round.nodes[node].legs, own, proof.nodes[target], number);
      add_legs(nodes == 1 ? legs : local_legs, round.nodes[node].local_legs, own, own, number);
      if (number > 0 && round.round.rail < 0) continue;
      for (const RailReading& reading : round.nodes[node].rails) {
        rails.push_back(dump_json({{"node", proof.nodes[node].name},
                                   {"rail", reading.rail},
                                   {"round", number},
                                   {"payload_bytes", reading.expected_bytes},
                                   {"rate_gbps", reading.rate_gbps},
                                   {"counters", reading.counted}}));
      }
    }
  }
  return text(
      "{{\"version\":1,\"mode\":\"{}\",\n\"legs\":[\n{}\n],\n\"local_legs\":[\n{}\n],\n\"rails\":[\n{}\n]}}"
      "\n",
      proof.is_mesh ? "mesh" : "fabric", join(legs, ",\n"), join(local_legs, ",\n"), join(rails, ",\n"));
}

}  // namespace presto
