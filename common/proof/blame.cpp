#include "common/proof/blame.hpp"

#include <map>
#include <set>
#include <tuple>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"

namespace presto {
namespace {

const char* path_remedy(Fabric fabric) {
  switch (fabric) {
    case Fabric::efa:
      return "Give the nodes' security group a rule for all protocols, inbound and outbound, that names the "
             "group itself: an outbound rule to 0.0.0.0/0 does not cover EFA. If it has one, replace the "
             "node.";
    case Fabric::roce:
      return "Let UDP port 4791 through firewalls and switches, and check the rail's VLAN, route and GID "
             "index.";
    case Fabric::ib:
      return "See that the ports are in one subnet and partition (ibstat, ibping), and check the link's "
             "errors.";
    default:
      return "UCX carries data on ephemeral TCP ports. Let the nodes reach each other's, and check the "
             "routes.";
  }
}

// A leg with the commonest outcome, or of two the more basic, and with the reason if any has one.
const TriedLeg& typical_leg(const Suspect& suspect) {
  std::map<LegOutcome, int> counts;
  for (const TriedLeg* leg : suspect.explains) ++counts[leg->result->outcome];
  // Only the side that is refused an address sees why. The other just hears nothing.
  if (counts.contains(LegOutcome::other_zone)) counts = {{LegOutcome::other_zone, 1}};
  const auto merit = [&](const TriedLeg* leg) {
    return std::tuple(counts[leg->result->outcome], -static_cast<int>(leg->result->outcome),
                      !leg->result->error.empty());
  };
  return **std::ranges::max_element(suspect.explains, {}, merit);
}

// Where the suspect's legs go, as a part of a sentence.
std::string way_of(const Suspect& suspect, const std::vector<ProofNode>& nodes) {
  const TriedLeg& leg = *suspect.explains.front();
  switch (suspect.kind) {
    case SuspectKind::everything:
    case SuspectKind::group_everywhere:
    case SuspectKind::port_everywhere:
      return "between the nodes";
    case SuspectKind::between_groups:
      return "from one rail to another";
    case SuspectKind::cut_off_nodes:
      return "between these nodes and the others";
    case SuspectKind::pair:
      return text("from {} to {}", nodes[leg.from_node].name, nodes[leg.to_node].name);
    case SuspectKind::both_ways:
      return text("between {} and {}", nodes[suspect.nodes[0]].name, nodes[suspect.nodes[1]].name);
    case SuspectKind::single_legs:
      return text("from {} to slot {} of {}", nodes[leg.from_node].name, leg.result->to_slot,
                  nodes[leg.to_node].name);
    case SuspectKind::into_node:
    case SuspectKind::into_group:
    case SuspectKind::into_slot:
      return "from the other nodes";
    case SuspectKind::out_of_node:
    case SuspectKind::out_of_group:
      return "to the other nodes";
    default:
      return "to and from the other nodes";
  }
}

std::vector<int> blamed_nodes(const Suspect& suspect, std::size_t nodes) {
  return suspect.nodes.empty() ? IdSet::range(0, static_cast<int>(nodes) - 1).ids() : suspect.nodes;
}

// None where the suspect is whole nodes, or the way into one slot.
std::vector<std::string> suspect_rails(const Suspect& suspect, const ProofNode& node, const Round& round) {
  const bool is_port = suspect.kind == SuspectKind::port_everywhere || suspect.kind == SuspectKind::into_slot;
  if (is_port || suspect.slots.empty() || suspect.slots.front() >= std::ssize(node.slots)) return {};
  return round.rails_in_use(node.slots[suspect.slots.front()].rails);
}

Finding at_suspect(Finding finding, const Suspect& suspect, const std::vector<ProofNode>& nodes,
                   const std::vector<std::string>& rails) {
  std::vector<const ProofNode*> place;
  for (const int node : blamed_nodes(suspect, nodes.size())) place.push_back(&nodes[node]);
  if (rails.empty()) finding.slots = suspect.slots;
  return place_finding(std::move(finding), place, rails);
}

std::uint64_t received(const RailCounters& counted) {
  return counted.received_packets.value_or(counted.received_bytes.value_or(0));
}

std::uint64_t sent(const RailCounters& counted) {
  return counted.sent_packets.value_or(counted.sent_bytes.value_or(0));
}

// Those of a slot's rails that sent and heard nothing at all, while another heard. A wrong MTU would let
// their small messages through.
std::vector<std::string> unanswered_rails(const std::vector<std::string>& rails, const NodeResult& result) {
  std::vector<std::string> unanswered;
  bool any_heard = false;
  for (const RailReading& reading : result.rails) {
    if (std::ranges::count(rails, reading.rail) == 0) continue;
    any_heard = any_heard || received(reading.counted) > 0;
    if (sent(reading.counted) > 0 && received(reading.counted) == 0) unanswered.push_back(reading.rail);
  }
  return any_heard ? unanswered : std::vector<std::string>{};
}

// Weaker signs, for one node alone. If some rails were never used, it is the one that the first messages
// took. Otherwise it is those that received next to nothing.
std::vector<std::string> dead_rails(const std::vector<std::string>& rails, const NodeResult& result,
                                    LegOutcome outcome) {
  std::uint64_t most = 0;
  for (const RailReading& reading : result.rails) {
    if (std::ranges::count(rails, reading.rail) > 0) most = std::max(most, received(reading.counted));
  }
  std::vector<std::string> dead;
  for (const RailReading& reading : result.rails) {
    const bool is_dead =
        outcome == LegOutcome::silent ? sent(reading.counted) > 0 : 4 * received(reading.counted) < most;
    if (is_dead && std::ranges::count(rails, reading.rail) > 0) dead.push_back(reading.rail);
  }
  return dead.size() < rails.size() ? dead : std::vector<std::string>{};
}

// The mark of a security group that lacks its rule.
bool sends_and_receives_nothing(const std::vector<const NodeResult*>& nodes) {
  bool any_sent = false;
  for (const NodeResult* node : nodes) {
    for (const RailReading& reading : node->rails) {
      if (received(reading.counted) > 0) return false;
      any_sent = any_sent || sent(reading.counted) > 0;
    }
  }
  return any_sent;
}

Finding blame_security_group() {
  return make_finding(Code::efa_security_group,
                      "TCP works and EFA's send counters rise, but nothing is received: the security group "
                      "probably lacks its outbound rule to itself",
                      path_remedy(Fabric::efa));
}

bool is_of_gpu_memory(LegOutcome outcome) {
  return outcome == LegOutcome::gpu_stalled || outcome == LegOutcome::gpu_corrupt;
}

Finding blame_gpu_path(const LegResult& leg, const std::string& way, const std::string& obstacle) {
  const bool is_stalled = leg.outcome == LegOutcome::gpu_stalled;
  return make_finding(
      is_stalled ? Code::gpu_payload_stalled : Code::gpu_payload_corrupt,
      text("host memory crosses {}, but GPU memory {}{}{}", way, is_stalled ? "does not" : "arrives changed",
           leg.error.empty() ? "" : " (" + leg.error + ')', obstacle.empty() ? "" : "; " + obstacle),
      "Other devices must reach a GPU's memory directly. Turn off ACS on the PCI switches (lspci -vvv shows "
      "ACSCtl to "
      "root) and boot with iommu=pt; in a virtual machine, turn on ATS. If that is so already, test the GPU "
      "and read dmesg.");
}

Finding isolated_rails(const Suspect& suspect, const std::vector<ProofNode>& nodes, const TriedLeg& leg) {
  std::set<std::pair<int, int>> ways;
  for (const TriedLeg* bad : suspect.explains) ways.emplace(bad->from_group, bad->to_group);
  const ProofSlot& from = nodes[leg.from_node].slots[leg.from_group];
  const ProofSlot& to = nodes[leg.to_node].slots[leg.to_group];
  const auto words_for = [](const ProofSlot& slot) {
    return slot.rails.empty() ? slot.address : join(slot.rails, "+");
  };
  return make_finding(Code::rails_isolated,
                      text("each rail works, but they do not all reach each other: {} failed, such as from "
                           "{} to another node's {}{}",
                           counted(ways.size(), "way"), words_for(from), words_for(to),
                           leg.result->error.empty() ? "" : " (" + leg.result->error + ')'),
                      "Every Presto worker exchanges with every other. Route the rails to each other, or "
                      "give every worker the "
                      "same rails with --presto-rails, as in --presto-rails=A+B.");
}

Finding finding_for(LegOutcome outcome, Fabric fabric, const std::string& way, const LegResult& leg) {
  const std::string reason = leg.error.empty() ? "" : ": " + leg.error;
  switch (outcome) {
    case LegOutcome::host_unreachable:
      return make_finding(Code::fabric_control_failed, text("TCP does not get through {}{}", way, reason),
                          "Check the addresses, routes, firewalls and security groups, or choose another "
                          "network with --presto-address.");
    case LegOutcome::port_blocked:
      return make_finding(
          Code::fabric_control_failed,
          text("a firewall blocks the workers' ports {}, and lets others through{}", way, reason),
          "Open the workers' range of ports between the nodes, or choose open ones with --presto-port or in "
          "helperd.toml.");
    case LegOutcome::setup_failed:
      return make_finding(Code::fabric_unreachable,
                          text("TCP works, but UCX cannot set up a connection {}{}", way, reason),
                          path_remedy(fabric));
    case LegOutcome::other_zone:
      // Without `way`, so that all nodes of the other zones are told together.
      return make_finding(
          Code::efa_zones_differ,
          "EFA finds no way to the other nodes, as happens between availability zones" + reason,
          "Launch all nodes of a step in one availability zone, or leave these out with --exclude.");
    case LegOutcome::stalled:
      return make_finding(
          Code::fabric_transfer_stalled,
          text("small messages get through {}, and large ones do not, as happens where the MTU differs{}",
               way, reason),
          "Give the interfaces and every switch between them the same MTU, and check the link's errors.");
    case LegOutcome::corrupt:
      return make_finding(Code::fabric_payload_corrupt,
                          text("the payload {} arrived with other bytes than were sent", way),
                          "Take these nodes out of service, and test their adapters, GPUs and memory.");
    case LegOutcome::wrong_transport:
      return make_finding(
          Code::fabric_wrong_transport,
          text("UCX sends over {} {}, and not over {}", leg.transports, way, title_of(fabric)),
          text(
              "{} To accept TCP, use --presto-ucx=tcp.",
              fabric == Fabric::nvlink
                  ? "See with nvidia-imex-ctl -N that IMEX connects these nodes, and that UCX was built with "
                    "CUDA 12.3 or later."
                  : "See that the rails are on one fabric, and that no UCX_* variable diverts the traffic."));
    default:
      return make_finding(Code::rail_silent,
                          text("TCP reaches the workers' ports, but {} carries nothing {}{}",
                               is_rdma(fabric) ? title_of(fabric) : "UCX", way, reason),
                          path_remedy(fabric));
  }
}

}  // namespace

Finding place_finding(Finding finding, const std::vector<const ProofNode*>& nodes,
                      const std::vector<std::string>& rails) {
  for (const ProofNode* node : nodes) finding.nodes.push_back(node->name);
  if (rails.empty()) return finding;
  if (finding.code == Code::rail_silent && nodes.size() == 1 && nodes.front()->fabric == Fabric::efa) {
    finding.fix =
        "The other EFAs work, so the fault is this one's. Reboot the instance, and replace it if that "
        "does not help.";
  }
  finding.message = text("rail{} {}: {}", rails.size() > 1 ? "s" : "", join(rails, ", "), finding.message);
  int index = 0;
  for (const ProofSlot& slot : nodes.front()->slots) {
    if (std::ranges::find_first_of(slot.rails, rails) != slot.rails.end()) finding.slots.insert(index);
    ++index;
  }
  return finding;
}

Finding blame_for_failure(const Suspect& suspect, const std::vector<ProofNode>& nodes,
                          const RoundResult& round) {
  const TriedLeg& leg = typical_leg(suspect);
  const std::vector<int> blamed = blamed_nodes(suspect, nodes.size());
  std::vector<const NodeResult*> results;
  std::string obstacle;
  for (const int node : blamed) {
    results.push_back(&round.nodes[node]);
    if (obstacle.empty()) obstacle = nodes[node].gpu_obstacle;
  }
  if (is_of_gpu_memory(leg.result->outcome))
    return at_suspect(blame_gpu_path(*leg.result, way_of(suspect, nodes), obstacle), suspect, nodes, {});
  if (suspect.kind == SuspectKind::between_groups)
    return at_suspect(isolated_rails(suspect, nodes, leg), suspect, nodes, {});
  const ProofNode& first = nodes[blamed.front()];
  LegOutcome outcome = leg.result->outcome;
  std::vector<std::string> rails = suspect_rails(suspect, first, round.round);
  const bool is_on_fabric = outcome == LegOutcome::silent || outcome == LegOutcome::stalled;
  if (first.fabric == Fabric::efa && is_on_fabric && rails.empty() && sends_and_receives_nothing(results))
    return at_suspect(blame_security_group(), suspect, nodes, {});
  if (is_on_fabric && blamed.size() <= 2) {
    const bool has_one_group = std::ranges::max(first.groups()) == 0;
    const std::vector<std::string> of_slot = rails.empty() && has_one_group ? first.slots[0].rails : rails;
    std::vector<std::string> dead = unanswered_rails(of_slot, round.nodes[blamed.front()]);
    if (dead.empty() && blamed.size() == 1) dead = dead_rails(of_slot, round.nodes[blamed.front()], outcome);
    if (!dead.empty()) rails = dead, outcome = LegOutcome::silent;
  }
  return at_suspect(finding_for(outcome, first.fabric, way_of(suspect, nodes), *leg.result), suspect, nodes,
                    rails);
}

// It blames the slots that no good leg clears, or else those that every bad leg touches.
Findings blame_within_node(const ProofNode& node, const NodeResult& result, bool is_only_node) {
  const LegResult* basic = nullptr;
  IdSet involved;
  IdSet cleared;
  std::map<int, int> bad_legs_at;
  int bad_legs = 0;
  for (const LegResult& leg : result.local_legs) {
    (leg.outcome == LegOutcome::passed ? cleared : involved) |= {leg.from_slot, leg.to_slot};
    if (leg.outcome == LegOutcome::passed) continue;
    ++bad_legs, ++bad_legs_at[leg.from_slot], ++bad_legs_at[leg.to_slot];
    if (basic == nullptr || leg.outcome < basic->outcome) basic = &leg;
  }
  if (basic == nullptr) return {};
  IdSet slots = involved - cleared;
  for (const auto& [slot, count] : slots.empty() ? bad_legs_at : std::map<int, int>{}) {
    if (count == bad_legs) slots.insert(slot);
  }
  const std::string way = "between the workers of the node";
  const bool is_on_fabric = basic->outcome == LegOutcome::silent || basic->outcome == LegOutcome::stalled;
  if (is_only_node && is_on_fabric && node.fabric == Fabric::efa && sends_and_receives_nothing({&result}))
    return {place_finding(blame_security_group(), {&node}, {})};
  Finding finding = is_of_gpu_memory(basic->outcome) ? blame_gpu_path(*basic, way, node.gpu_obstacle)
                                                     : finding_for(basic->outcome, node.fabric, way, *basic);
  const bool is_one_rail =
      is_on_fabric && !cleared.empty() && !slots.empty() && std::ranges::all_of(slots, [&](int slot) {
        return node.slots[slot].rails == node.slots[slots.front()].rails;
      });
  if (!cleared.empty()) finding.slots = slots;
  return {place_finding(std::move(finding), {&node},
                        is_one_rail ? node.slots[slots.front()].rails : std::vector<std::string>{})};
}

Finding blame_for_slowness(const Suspect& suspect, const std::vector<ProofNode>& nodes, double usual_gbps) {
  double best_gbps = 0;
  for (const TriedLeg* leg : suspect.explains) best_gbps = std::max(best_gbps, leg->result->gbps);
  const ProofNode& first = nodes[blamed_nodes(suspect, nodes.size()).front()];
  return at_suspect(
      make_finding(
          Code::link_slow,
          text("at most {:.3g} Gb/s {}, where the usual is {:.3g}", best_gbps, way_of(suspect, nodes),
               usual_gbps),
          "One slow link sets a query's time. Check its cable, switch port and PCIe link, look for other "
          "traffic on it, or leave the node out with --exclude."),
      suspect, nodes, suspect_rails(suspect, first, {}));
}

}  // namespace presto
