// A suspect is a set of legs, such as all that touch one node. One good leg in it clears it. Of those that
// are left, the one that explains the most bad legs is blamed, until all are explained.
#include "common/proof/suspects.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <queue>
#include <tuple>

namespace presto {
namespace {

struct SuspectKey {
  SuspectKind kind = SuspectKind::everything;
  int node = -1;
  int slot = -1;
  int other_node = -1;

  friend auto operator<=>(const SuspectKey&, const SuspectKey&) = default;
};

std::vector<SuspectKey> local_keys(const TriedLeg& leg) {
  using enum SuspectKind;
  return {{node, leg.from_node},
          {node, leg.to_node},
          {pair, leg.from_node, -1, leg.to_node},
          {both_ways, std::min(leg.from_node, leg.to_node), -1, std::max(leg.from_node, leg.to_node)},
          {into_node, leg.to_node},
          {out_of_node, leg.from_node},
          {group, leg.from_node, leg.from_group},
          {group, leg.to_node, leg.to_group},
          {into_group, leg.to_node, leg.to_group},
          {out_of_group, leg.from_node, leg.from_group},
          {into_slot, leg.to_node, leg.result->to_slot}};
}

// What the good legs of the whole step show of slots that have the same number on every node.
class GoodEverywhere {
 public:
  explicit GoodEverywhere(const std::vector<TriedLeg>& legs) {
    for (const TriedLeg& leg : legs) {
      if (leg.bad) continue;
      groups_.insert(leg.from_group);
      groups_.insert(leg.to_group);
      ports_.insert(leg.result->to_slot);
      reached_from_[leg.from_group].insert(leg.to_group);
    }
  }

  std::vector<SuspectKey> keys_of(const TriedLeg& bad) {
    using enum SuspectKind;
    std::vector<SuspectKey> keys;
    if (groups_.empty()) keys.push_back({everything});
    for (const int group_number : IdSet{bad.from_group, bad.to_group}) {
      if (!groups_.contains(group_number)) keys.push_back({group_everywhere, -1, group_number});
    }
    if (!ports_.contains(bad.result->to_slot)) keys.push_back({port_everywhere, -1, bad.result->to_slot});
    if (bad.from_group != bad.to_group && !reached_from_[bad.from_group].contains(bad.to_group))
      keys.push_back({between_groups});
    return keys;
  }

 private:
  IdSet groups_;
  IdSet ports_;
  std::map<int, IdSet> reached_from_;
};

using LegsBySuspect = std::map<SuspectKey, std::vector<const TriedLeg*>>;

LegsBySuspect uncleared_suspects(const std::vector<TriedLeg>& legs, const NodeParts& parts) {
  LegsBySuspect suspects;
  GoodEverywhere good(legs);
  std::vector<bool> has_bad_leg(parts.part_of.size());
  for (const TriedLeg& leg : legs) {
    if (!leg.bad) continue;
    has_bad_leg[leg.from_node] = has_bad_leg[leg.to_node] = true;
    for (const SuspectKey& key : local_keys(leg)) suspects[key].push_back(&leg);
    for (const SuspectKey& key : good.keys_of(leg)) suspects[key].push_back(&leg);
    suspects[{SuspectKind::single_legs, leg.from_node, leg.from_group, leg.to_node}].push_back(&leg);
    if (parts.part_of[leg.from_node] == parts.part_of[leg.to_node]) continue;
    for (const int part : {parts.part_of[leg.from_node], parts.part_of[leg.to_node]}) {
      if (part != parts.largest && parts.size_of[part] > 1)
        suspects[{SuspectKind::cut_off_nodes, part}].push_back(&leg);
    }
  }
  for (const TriedLeg& leg : legs) {
    if (leg.bad || (!has_bad_leg[leg.from_node] && !has_bad_leg[leg.to_node])) continue;
    for (const SuspectKey& key : local_keys(leg)) suspects.erase(key);
  }
  return suspects;
}

Suspect describe_suspect(const SuspectKey& key, const NodeParts& parts,
                         std::vector<const TriedLeg*> explains) {
  Suspect suspect{.kind = key.kind, .explains = std::move(explains)};
  if (key.slot >= 0) suspect.slots = {key.slot};
  if (key.kind == SuspectKind::cut_off_nodes) {
    for (int node = 0; node < std::ssize(parts.part_of); ++node) {
      if (parts.part_of[node] == key.node) suspect.nodes.push_back(node);
    }
    return suspect;
  }
  for (const int node : {key.node, key.other_node}) {
    if (node >= 0) suspect.nodes.push_back(node);
  }
  return suspect;
}

// Firewalls filter what comes in, as a rule. So where nothing else decides, a blocked port is its node's
// fault.
int precedence_of(const SuspectKey& key, const TriedLeg& example) {
  const bool is_firewall =
      key.kind == SuspectKind::into_node &&
      (example.result->outcome == LegOutcome::port_blocked || example.data_ports_blocked);
  return is_firewall ? 2 * static_cast<int>(SuspectKind::pair) - 1 : 2 * static_cast<int>(key.kind);
}

bool is_way_between_two(const Suspect& suspect) {
  using enum SuspectKind;
  return suspect.kind == pair || suspect.kind == both_ways || suspect.kind == single_legs;
}

void merge_ways_at(int node, std::vector<Suspect>& suspects) {
  const auto is_at_node = [&](const Suspect& suspect) {
    return is_way_between_two(suspect) ? std::ranges::count(suspect.nodes, node) > 0
                                       : suspect.nodes == std::vector{node};
  };
  Suspect merged{.kind = SuspectKind::node, .nodes = {node}};
  IdSet involved;
  IdSet groups;
  int parts = 0;
  for (const Suspect& suspect : suspects) {
    if (!is_at_node(suspect)) continue;
    ++parts;
    if (!is_way_between_two(suspect) && suspect.kind != SuspectKind::into_slot) merged.slots |= suspect.slots;
    for (const TriedLeg* leg : suspect.explains) {
      merged.explains.push_back(leg);
      involved |= {leg->from_node, leg->to_node};
      groups.insert(leg->to_group);
    }
  }
  if (parts < 2 || involved.size() < 3) return;
  // A connection leaves by the route to its target, so a dead card also stops the node's legs to its like.
  if (merged.slots.size() == 1 && merged.slots == groups) {
    merged.kind = SuspectKind::group;
  } else {
    merged.slots = {};
  }
  std::erase_if(suspects, is_at_node);
  suspects.push_back(std::move(merged));
}

}  // namespace

void merge_ways_of_one_node(std::vector<Suspect>& suspects) {
  std::map<int, int> ways_at;
  for (const Suspect& suspect : suspects) {
    for (const int node : is_way_between_two(suspect) ? suspect.nodes : std::vector<int>{}) ++ways_at[node];
  }
  std::vector<std::pair<int, int>> busiest(ways_at.begin(), ways_at.end());
  std::ranges::stable_sort(busiest, std::greater(), &std::pair<int, int>::second);
  for (const auto& [node, ways] : busiest) merge_ways_at(node, suspects);
}

NodeParts connected_parts(const std::vector<TriedLeg>& legs, int nodes) {
  NodeParts parts{.part_of = std::vector<int>(nodes), .size_of = std::vector<int>(nodes)};
  std::iota(parts.part_of.begin(), parts.part_of.end(), 0);
  const auto root_of = [&parent = parts.part_of](int node) {
    while (parent[node] != node) node = parent[node] = parent[parent[node]];
    return node;
  };
  for (const TriedLeg& leg : legs) {
    if (leg.bad) continue;
    const int one = root_of(leg.from_node);
    const int other = root_of(leg.to_node);
    parts.part_of[std::max(one, other)] = std::min(one, other);
  }
  for (int node = 0; node < nodes; ++node) ++parts.size_of[parts.part_of[node] = root_of(node)];
  parts.largest = static_cast<int>(std::ranges::max_element(parts.size_of) - parts.size_of.begin());
  return parts;
}

std::vector<Suspect> find_suspects(const std::vector<TriedLeg>& legs, int nodes) {
  if (std::ranges::none_of(legs, &TriedLeg::bad)) return {};
  const NodeParts parts = connected_parts(legs, nodes);
  LegsBySuspect uncleared = uncleared_suspects(legs, parts);

  // Least first. A count only falls as others are blamed, so it is brought up to date when it comes to the
  // top.
  using Rank = std::tuple<std::ptrdiff_t, int, SuspectKey>;
  std::priority_queue<Rank, std::vector<Rank>, std::greater<>> ranking;
  for (const auto& [key, bad] : uncleared)
    ranking.emplace(-std::ssize(bad), precedence_of(key, *bad.front()), key);
  std::vector<bool> explained(legs.size());
  std::vector<Suspect> blamed;
  while (!ranking.empty()) {
    const auto [negative_count, precedence, key] = ranking.top();
    ranking.pop();
    std::vector<const TriedLeg*>& bad = uncleared[key];
    std::erase_if(bad, [&](const TriedLeg* leg) { return explained[leg - legs.data()]; });
    if (bad.empty()) continue;
    if (std::ssize(bad) < -negative_count) {
      ranking.emplace(-std::ssize(bad), precedence, key);
      continue;
    }
    for (const TriedLeg* leg : bad) explained[leg - legs.data()] = true;
    blamed.push_back(describe_suspect(key, parts, std::move(bad)));
  }
  return blamed;
}

}  // namespace presto
