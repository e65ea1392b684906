#include "common/proof/judge.hpp"

#include <map>
#include <span>
#include <tuple>

#include "common/base/format.hpp"
#include "common/base/ip_address.hpp"
#include "common/proof/blame.hpp"
#include "common/proof/rail_evidence.hpp"

namespace presto {
namespace {

constexpr std::size_t most_repeated_measurements = 3;

// So many slow legs of one suspect are no accident.
constexpr std::size_t convincing_slow_legs = 3;

// Every leg of a ring also fails if every other node is at fault. In a larger ring that is too unlikely to be
// worth a round.
constexpr int most_nodes_to_alternate = 8;

std::vector<TriedLeg> tried_legs(const Proof& proof, std::span<const RoundResult> rounds) {
  const int nodes = static_cast<int>(proof.nodes.size());
  std::vector<std::vector<int>> groups;
  for (const ProofNode& node : proof.nodes) groups.push_back(node.groups());
  std::vector<TriedLeg> legs;
  for (const RoundResult& round : rounds) {
    for (int node = 0; node < nodes; ++node) {
      const std::vector<LegResult>& results = round.nodes.at(node).legs;
      const int target = results.empty() ? -1 : round.round.target_of(node, nodes);
      for (const LegResult& result : results) {
        legs.push_back({node, target, groups[node].at(result.from_slot), groups.at(target).at(result.to_slot),
                        &result, result.outcome != LegOutcome::passed,
                        result.spare_port_blocked && !is_rdma(proof.nodes[target].fabric)});
      }
    }
  }
  return legs;
}

// A probe that failed explains every leg to and from its node, and so does one that stood still.
Findings probe_faults(const Proof& proof) {
  const RoundResult& last = proof.rounds.back();
  const bool some_leg_failed = std::ranges::any_of(last.nodes, [](const NodeResult& node) {
    const auto has_failed = [](const LegResult& leg) { return leg.outcome != LegOutcome::passed; };
    return std::ranges::any_of(node.legs, has_failed) || std::ranges::any_of(node.local_legs, has_failed);
  });
  Findings faults;
  for (std::size_t node = 0; node < proof.nodes.size(); ++node) {
    for (const Finding& fault : last.nodes.at(node).faults)
      faults += place_finding(fault, {&proof.nodes[node]}, {});
    if (const int seconds = last.nodes[node].pause_seconds; seconds > 0 && some_leg_failed) {
      faults +=
          place_finding(make_finding(Code::probe_hung,
                                     text("the probe stood still for {} s while proving the fabric", seconds),
                                     "The node swaps or is overloaded, and its workers would stall too. See "
                                     "free and dmesg there, or raise --presto-timeout."),
                        {&proof.nodes[node]}, {});
    }
  }
  return faults;
}

// Each node with a bad leg meets a sound one, both ways. Without enough of those, all meet the next node but
// one.
Round second_neighbours(const std::vector<TriedLeg>& legs, int nodes) {
  IdSet doubted;
  for (const TriedLeg& leg : legs) {
    if (leg.bad) doubted |= {leg.from_node, leg.to_node};
  }
  const NodeParts parts = connected_parts(legs, nodes);
  Round round{.distance = 2, .fresh_probes = true};
  auto waiting = doubted.begin();
  for (int node = 0; node < nodes && waiting != doubted.end(); ++node) {
    if (doubted.contains(node) || parts.part_of[node] != parts.largest) continue;
    round.pairs.insert(round.pairs.end(), {{*waiting, node}, {node, *waiting}});
    ++waiting;
  }
  if (waiting != doubted.end()) round.pairs.clear();
  return round;
}

// One suspect that is the whole step's, or that failed with two different nodes, needs no further round.
bool is_conclusive(const std::vector<Suspect>& suspects, int nodes) {
  if (suspects.size() != 1) return false;
  const Suspect& only = suspects.front();
  if (only.kind == SuspectKind::everything) return nodes % 2 != 0 || nodes > most_nodes_to_alternate;
  if (only.nodes.size() != 1) return only.nodes.empty();
  IdSet involved;
  for (const TriedLeg* leg : only.explains) involved |= {leg->from_node, leg->to_node};
  return involved.size() > 2;
}

// An RDMA fabric takes its own ways, whatever the addresses.
bool depends_on_addresses(LegOutcome outcome, Fabric fabric) {
  using enum LegOutcome;
  return outcome == host_unreachable || outcome == port_blocked || outcome == setup_failed ||
         (!is_rdma(fabric) && (outcome == silent || outcome == stalled));
}

// Over TCP the end with the lower address opens the connection for the data, to an ephemeral port, whichever
// end has dialled. So a firewall on those ports shows only against a node with a lower address, and in the
// ring a node may have met none.
std::optional<Round> round_for_blocked_data_ports(const Proof& proof) {
  const int nodes = static_cast<int>(proof.nodes.size());
  if (nodes < 3 || proof.rounds.size() > 1) return std::nullopt;
  std::vector<bool> is_blocked(nodes);
  std::optional<std::size_t> blocked_slot;  // each network has its own order of addresses
  for (int node = 0; node < nodes; ++node) {
    const std::vector<LegResult>& legs = proof.rounds.front().nodes[node].legs;
    const auto blocked = std::ranges::find_if(legs, &LegResult::spare_port_blocked);
    if (blocked == legs.end()) continue;
    is_blocked[proof.rounds.front().round.target_of(node, nodes)] = true;
    blocked_slot = blocked->to_slot;
  }
  if (!blocked_slot) return std::nullopt;
  std::map<IpAddress, int> by_address;
  for (int node = 0; node < nodes; ++node) {
    const std::vector<ProofSlot>& slots = proof.nodes[node].slots;
    if (const auto address = parse_ip_address(slots.at(std::min(*blocked_slot, slots.size() - 1)).address))
      by_address[*address] = node;
  }
  Round round{.fresh_probes = true};
  int lower = -1;
  for (const auto& [address, node] : by_address) {
    if (is_blocked[node] && lower >= 0) round.pairs.emplace_back(lower, node);
    lower = node;
  }
  return round.pairs.empty() ? std::nullopt : std::optional(round);
}

ProofJudgement judge_failures(const Proof& proof, std::vector<TriedLeg> legs, const RoundResult& first_bad) {
  const int nodes = static_cast<int>(proof.nodes.size());
  // Such a leg has passed by the luck of its addresses, and does not clear its target.
  std::erase_if(legs, [](const TriedLeg& leg) { return !leg.bad && leg.data_ports_blocked; });
  std::vector<Suspect> suspects = find_suspects(legs, nodes);
  merge_ways_of_one_node(suspects);
  ProofJudgement judgement;
  for (const Suspect& suspect : suspects)
    judgement.findings += blame_for_failure(suspect, proof.nodes, first_bad);
  judgement.blames_addresses = std::ranges::any_of(legs, [&](const TriedLeg& leg) {
    return depends_on_addresses(leg.result->outcome, proof.nodes[leg.from_node].fabric);
  });
  if (nodes > 2 && &first_bad == &proof.rounds.back() && !is_conclusive(suspects, nodes)) {
    judgement.next = second_neighbours(legs, nodes);
    judgement.next->rail = first_bad.round.rail;
  }
  return judgement;
}

// The best measurement of each leg, as a busy CPU can only make a link seem slower.
std::vector<TriedLeg> best_measurements(const std::vector<TriedLeg>& legs) {
  std::map<std::tuple<int, int, int, int>, TriedLeg> best;
  for (const TriedLeg& leg : legs) {
    if (leg.result->gbps <= 0) continue;
    TriedLeg& kept =
        best.try_emplace({leg.from_node, leg.from_group, leg.to_node, leg.to_group}, leg).first->second;
    if (leg.result->gbps > kept.result->gbps) kept = leg;
  }
  std::vector<TriedLeg> measured;
  for (const auto& [way, leg] : best) measured.push_back(leg);
  return measured;
}

double median_of(std::vector<double> rates) {
  const auto middle = rates.begin() + std::ssize(rates) / 2;
  std::ranges::nth_element(rates, middle);
  return *middle;
}

// The median, without the legs of slots that are slow to every node. Those are most of the legs where one
// node of three is slow, or two of six.
double usual_rate(const std::vector<TriedLeg*>& alike) {
  std::map<std::pair<int, int>, double> best_of_sender;
  for (const TriedLeg* leg : alike) {
    double& best = best_of_sender[{leg->from_node, leg->from_group}];
    best = std::max(best, leg->result->gbps);
  }
  std::vector<double> bests;
  for (const auto& [sender, best] : best_of_sender) bests.push_back(best);
  const double usual_best = median_of(std::move(bests));
  const auto is_slow = [&](int node, int group) {
    const auto best = best_of_sender.find({node, group});
    return best != best_of_sender.end() && best->second < usual_best / 2;
  };
  std::vector<double> rates;
  for (const TriedLeg* leg : alike) {
    if (!is_slow(leg->from_node, leg->from_group) && !is_slow(leg->to_node, leg->to_group))
      rates.push_back(leg->result->gbps);
  }
  return rates.empty() ? usual_best : median_of(std::move(rates));
}

// Marks the legs below half the usual rate of those with as many rails. Returns the rate that the slow ones
// miss.
double mark_slow_legs(const Proof& proof, std::vector<TriedLeg>& legs) {
  std::map<std::size_t, std::vector<TriedLeg*>> by_rails;
  for (TriedLeg& leg : legs) {
    by_rails[std::min(proof.nodes[leg.from_node].slots[leg.from_group].rails.size(),
                      proof.nodes[leg.to_node].slots[leg.to_group].rails.size())]
        .push_back(&leg);
  }
  double missed = 0;
  for (const auto& [rails, alike] : by_rails) {
    const double usual = usual_rate(alike);
    for (TriedLeg* leg : alike) {
      leg->bad = leg->result->gbps < usual / 2;
      if (leg->bad) missed = usual;
    }
  }
  return missed;
}

ProofJudgement judge_bandwidth(const Proof& proof, const std::vector<TriedLeg>& tried,
                               const std::vector<Round>& planned) {
  std::vector<TriedLeg> legs = best_measurements(tried);
  const double usual_gbps = mark_slow_legs(proof, legs);
  ProofJudgement judgement;
  Round again = planned.back();
  again.all_slots = false;
  IdSet slow_nodes;
  for (const Suspect& suspect : find_suspects(legs, static_cast<int>(proof.nodes.size()))) {
    // A node that sends slowly also acknowledges slowly, which slows what comes to it.
    const auto touches_slow_node = [&](const TriedLeg* leg) {
      return slow_nodes.contains(leg->from_node) || slow_nodes.contains(leg->to_node);
    };
    if (std::ranges::all_of(suspect.explains, touches_slow_node)) continue;
    if (suspect.nodes.size() == 1 && suspect.slots.empty()) slow_nodes.insert(suspect.nodes.front());
    judgement.findings += blame_for_slowness(suspect, proof.nodes, usual_gbps);
    const TriedLeg& leg = *suspect.explains.front();
    const bool is_free = std::ranges::none_of(again.pairs, [&](const auto& pair) {
      return pair.first == leg.from_node || pair.second == leg.to_node;
    });
    if (suspect.explains.size() < convincing_slow_legs && is_free)
      again.pairs.emplace_back(leg.from_node, leg.to_node);
  }
  const auto repeats =
      std::ranges::count_if(proof.rounds, [](const RoundResult& done) { return !done.round.pairs.empty(); });
  if (!again.pairs.empty() && static_cast<std::size_t>(repeats) < most_repeated_measurements)
    judgement.next = again;
  return judgement;
}

bool has_bad_leg(const RoundResult& round) {
  return std::ranges::any_of(round.nodes, [](const NodeResult& node) {
    return std::ranges::any_of(node.legs,
                               [](const LegResult& leg) { return leg.outcome != LegOutcome::passed; });
  });
}

}  // namespace

ProofJudgement judge(const Proof& proof, const std::vector<Round>& planned) {
  if (Findings faults = probe_faults(proof); has_error(faults)) {
    // UCX 1.13 aborts between nodes whose TCP cards differ.
    const bool may_be_cards = std::ranges::count(proof.nodes, Fabric::tcp, &ProofNode::fabric) > 0 &&
                              std::ranges::count(faults, Code::probe_crashed, &Finding::code) > 0;
    return {.findings = merge_findings(std::move(faults)), .blames_addresses = may_be_cards};
  }
  std::span<const RoundResult> rounds = proof.rounds;
  // A bad leg is followed by one more round at the most.
  const auto first_bad =
      std::ranges::find_if(rounds.last(std::min<std::size_t>(rounds.size(), 2)), has_bad_leg);
  if (first_bad != rounds.end()) {
    // That a slot's rails work together does not clear the one that was then tried alone.
    if (first_bad->round.rail >= 0) rounds = {first_bad, rounds.end()};
    ProofJudgement judgement = judge_failures(proof, tried_legs(proof, rounds), *first_bad);
    judgement.findings += judge_rail_errors(proof);
    judgement.findings = merge_findings(std::move(judgement.findings));
    return judgement;
  }
  if (rounds.back().round.within_nodes) {
    Findings within;
    for (std::size_t node = 0; node < proof.nodes.size(); ++node)
      within += blame_within_node(proof.nodes[node], rounds.back().nodes[node], proof.nodes.size() == 1);
    if (!within.empty() || proof.nodes.size() == 1) return {.findings = merge_findings(std::move(within))};
  }
  if (rounds.size() < planned.size()) return {.next = planned[rounds.size()]};
  ProofJudgement judgement =
      proof.is_mesh ? judge_bandwidth(proof, tried_legs(proof, rounds), planned) : ProofJudgement{};
  if (!judgement.next) judgement.next = round_for_blocked_data_ports(proof);
  if (!judgement.next) judgement.next = round_for_unused_rail(proof);
  judgement.findings += judge_rail_readings(proof);
  judgement.findings = merge_findings(std::move(judgement.findings));
  return judgement;
}

}  // namespace presto
