#include "common/proof/legs.hpp"

#include <algorithm>
#include <array>

#include "common/base/json.hpp"

namespace presto {
namespace {

// Large enough that UCX sends it as it sends a worker's pages: by rendezvous, over all of the slot's rails.
std::size_t payload_bytes_for(std::size_t rails) {
  constexpr std::size_t for_each_rail = std::size_t{128} << 10U;
  return for_each_rail * std::max<std::size_t>(rails, 2);
}

std::vector<int> first_slots(const ProofNode& node) {
  std::vector<int> firsts;
  int slot = 0;
  for (const int group : node.groups()) {
    if (group == slot++) firsts.push_back(group);
  }
  return firsts;
}

}  // namespace

std::vector<int> ProofNode::groups() const {
  std::vector<int> groups;
  for (const ProofSlot& slot : slots) {
    const auto first = std::ranges::find_if(slots, [&](const ProofSlot& other) {
      const bool is_shared = !slot.has_gpu && !slot.is_apart;
      return &other == &slot || (is_shared && other.rails == slot.rails && other.address == slot.address);
    });
    groups.push_back(static_cast<int>(first - slots.begin()));
  }
  return groups;
}

ProofNode proof_node_of(const std::string& name, Fabric fabric, const std::vector<Slot>& slots,
                        bool is_only_node) {
  ProofNode node{.name = name, .fabric = fabric};
  for (const Slot& slot : slots)
    node.slots.push_back(
        {slot.address, slot.http_port, slot.rails, fabric != Fabric::off && slot.gpu && !slot.gpu->hidden});
  if (is_only_node && slots.size() > 1 && first_slots(node).size() == 1) node.slots.back().is_apart = true;
  return node;
}

int Round::target_of(int node, int nodes) const {
  if (distance == 0) return -1;
  if (pairs.empty()) return (node + distance) % nodes;
  const auto pair = std::ranges::find(pairs, node, &std::pair<int, int>::first);
  return pair == pairs.end() ? -1 : pair->second;
}

int Round::source_of(int node, int nodes) const {
  if (distance == 0) return -1;
  if (pairs.empty()) return (node + nodes - distance) % nodes;
  const auto pair = std::ranges::find(pairs, node, &std::pair<int, int>::second);
  return pair == pairs.end() ? -1 : pair->first;
}

std::vector<std::string> Round::rails_in_use(const std::vector<std::string>& of_slot) const {
  if (rail < 0 || of_slot.empty()) return of_slot;
  return {of_slot[static_cast<std::size_t>(rail) % of_slot.size()]};
}

std::vector<Leg> legs_between(const ProofNode& from, const ProofNode& to, const Round& round) {
  std::vector<Leg> legs;
  if (from.slots.empty() || to.slots.empty() || from.fabric != to.fabric) return legs;
  const std::vector<int> senders = first_slots(from);
  const std::vector<int> receivers = first_slots(to);
  // The node with fewer groups uses them again, so that every group of both has a counterpart.
  std::vector<std::pair<int, int>> counterparts;
  for (std::size_t k = 0; k < std::max(senders.size(), receivers.size()); ++k)
    counterparts.emplace_back(senders[k % senders.size()], receivers[k % receivers.size()]);
  for (const int sender : senders) {
    const std::size_t bytes = payload_bytes_for(round.rails_in_use(from.slots[sender].rails).size());
    for (int slot = 0; slot < std::ssize(to.slots); ++slot) {
      const bool is_counterpart = std::ranges::count(counterparts, std::pair(sender, slot)) > 0;
      if (is_counterpart || round.all_slots)
        legs.push_back({sender, slot, bytes, is_counterpart && round.timed_megabytes > 0});
    }
  }
  return legs;
}

std::vector<Leg> legs_within(const ProofNode& node) {
  std::vector<Leg> legs;
  const std::vector<int> groups = node.fabric != Fabric::off ? first_slots(node) : std::vector<int>{};
  for (std::size_t from = 0; from < groups.size(); ++from) {
    const ProofSlot& sender = node.slots[groups[from]];
    for (std::size_t step = 1; step < groups.size() && (step == 1 || sender.has_gpu); ++step)
      legs.push_back(
          {groups[from], groups[(from + step) % groups.size()], payload_bytes_for(sender.rails.size())});
  }
  return legs;
}

std::string_view name_of(LegOutcome outcome) {
  constexpr std::array names{"passed",          "host-unreachable", "port-blocked", "setup-failed",
                             "other-zone",      "silent",           "stalled",      "corrupt",
                             "wrong-transport", "gpu-stalled",      "gpu-corrupt"};
  return names.at(static_cast<std::size_t>(outcome));
}

// Half will do, since UCX gives a slower rail less.
bool RailReading::shows_payload() const {
  constexpr std::uint64_t largest_packet_bytes = 9000;
  if (counted.received_bytes) return *counted.received_bytes >= expected_bytes / 2;
  return counted.received_packets.value_or(0) >= expected_bytes / 2 / largest_packet_bytes;
}

PRESTO_JSON_ROW(ProofSlot, address, http_port, rails, has_gpu, is_apart)
PRESTO_JSON_ROW(ProofNode, name, fabric, slots, spare_port, token, gpu_obstacle)
PRESTO_JSON_ROW(Round, distance, pairs, all_slots, timed_megabytes, timed_milliseconds, rail, fresh_probes,
                within_nodes)
PRESTO_JSON_ROW(LegResult, from_slot, to_slot, outcome, gbps, transports, error, spare_port_blocked)
PRESTO_JSON_ROW(RailReading, rail, counted, expected_bytes, rate_gbps)
PRESTO_JSON_ROW(NodeResult, legs, rails, faults, local_legs, pause_seconds)

}  // namespace presto
