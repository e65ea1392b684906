#include "common/proof/rail_evidence.hpp"

#include <map>

#include "common/judgement/judgement.hpp"
#include "common/model/port_errors.hpp"
#include "common/proof/blame.hpp"

namespace presto {
namespace {

// The node's rails that have counters, and that showed their share of the payload in no round.
std::vector<std::string> flat_rails(const Proof& proof, std::size_t node) {
  std::vector<std::string> flat;
  for (const RailReading& first : proof.rounds.front().nodes[node].rails) {
    const auto shows_it = [&](const RoundResult& round) {
      return std::ranges::any_of(round.nodes[node].rails, [&](const RailReading& reading) {
        return reading.rail == first.rail && reading.expected_bytes > 0 && reading.shows_payload();
      });
    };
    if (first.has_counters() && std::ranges::none_of(proof.rounds, shows_it)) flat.push_back(first.rail);
  }
  return flat;
}

// For each place in a node's list of rails, the commonest rate; of equally common ones, the highest.
std::vector<double> usual_port_rates(const RoundResult& round) {
  std::vector<std::map<double, int, std::greater<>>> counts;
  for (const NodeResult& node : round.nodes) {
    counts.resize(std::max(counts.size(), node.rails.size()));
    for (std::size_t place = 0; place < node.rails.size(); ++place)
      ++counts[place][node.rails[place].rate_gbps];
  }
  std::vector<double> usual;
  for (const auto& rates : counts)
    usual.push_back(std::ranges::max_element(rates, {}, &std::pair<const double, int>::second)->first);
  return usual;
}

}  // namespace

std::optional<Round> round_for_unused_rail(const Proof& proof) {
  IdSet unused;
  for (std::size_t node = 0; node < proof.nodes.size(); ++node) {
    for (const std::string& rail : flat_rails(proof, node)) {
      for (const ProofSlot& slot : proof.nodes[node].slots) {
        const auto place = std::ranges::find(slot.rails, rail);
        if (slot.rails.size() > 1 && place != slot.rails.end())
          unused.insert(static_cast<int>(place - slot.rails.begin()));
      }
    }
  }
  for (const RoundResult& done : proof.rounds) unused = unused - IdSet{done.round.rail};
  if (unused.empty()) return std::nullopt;
  return Round{.all_slots = false, .rail = unused.front(), .fresh_probes = true};
}

Findings judge_rail_errors(const Proof& proof) {
  Findings findings;
  for (std::size_t node = 0; node < proof.nodes.size(); ++node) {
    std::map<std::string, Finding> first_of_rail;
    for (const RoundResult& round : proof.rounds) {
      for (const RailReading& reading : round.nodes[node].rails) {
        if (const auto unstable = judge_port_errors(reading.rail, reading.counted, Period::proof))
          first_of_rail.try_emplace(reading.rail, *unstable);
      }
    }
    for (auto& [rail, finding] : first_of_rail) {
      finding.nodes = {proof.nodes[node].name};
      findings += std::move(finding);
    }
  }
  return findings;
}

Findings judge_rail_readings(const Proof& proof) {
  Findings findings = judge_rail_errors(proof);
  const std::vector<double> usual_gbps = usual_port_rates(proof.rounds.front());
  for (std::size_t node = 0; node < proof.nodes.size(); ++node) {
    const auto add = [&](const std::vector<std::string>& rails, Finding finding) {
      findings += place_finding(std::move(finding), {&proof.nodes[node]}, rails);
    };
    if (const std::vector<std::string> flat = flat_rails(proof, node); !flat.empty()) {
      add(flat,
          make_finding(
              Code::rail_counters_flat,
              "the payload arrived, but the receive counters did not rise with it, so it took another way",
              "See that the nodes are different machines, and that UCX_* variables do not divert the "
              "traffic. --presto-verify=node leaves the proof out."));
    }
    std::vector<std::string> uncounted;
    const double* usual = usual_gbps.data();
    for (const RailReading& reading : proof.rounds.front().nodes[node].rails) {
      if (!reading.has_counters()) uncounted.push_back(reading.rail);
      if (reading.rate_gbps > 0 && reading.rate_gbps < *usual)
        add({reading.rail}, slow_rail(reading.rate_gbps, *usual, "the other nodes' run"));
      ++usual;
    }
    if (uncounted.empty()) continue;
    add(uncounted,
        make_finding(Code::rail_counters_absent,
                     "the payload arrived, but the device has no receive counters to confirm its way",
                     "In a container, mount the host's /sys."));
  }
  return findings;
}

}  // namespace presto
