#include "common/step/partitions.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "common/base/format.hpp"
#include "common/base/host_range.hpp"
#include "common/base/strings.hpp"

namespace presto {
namespace {

constexpr int full_member = 0x8000;

struct SlotKeys {
  std::set<int> taken;  // by UCX, on each rail: the first key of a full member, or else the first
  std::set<int> all;

  bool operator<(const SlotKeys& other) const {
    return std::tie(taken, all) < std::tie(other.taken, other.all);
  }
};

struct KeyHolders {
  std::size_t workers = 0;
  std::set<std::string> nodes;
  std::set<std::string> rails;
};

SlotKeys keys_of(const Slot& slot) {
  SlotKeys keys;
  for (const std::vector<int>& table : slot.partition_keys) {
    if (table.empty()) return {};
    const auto full = std::ranges::find_if(table, [](int key) { return (key & full_member) != 0; });
    keys.taken.insert(full != table.end() ? *full : table.front());
    keys.all.insert(table.begin(), table.end());
  }
  return keys;
}

// Two limited members of a partition cannot talk.
bool reaches(int key, const std::set<int>& others) {
  return others.contains(key | full_member) ||
         ((key & full_member) != 0 && others.contains(key & ~full_member));
}

std::string in_hex(const std::set<int>& keys) {
  std::vector<std::string> words;
  for (const int key : keys) words.push_back(text("{:#06x}", key));
  return join(words, ", ");
}

}  // namespace

Findings compare_partitions(const std::vector<const NodeReport*>& reports) {
  std::map<SlotKeys, KeyHolders> groups;
  for (const NodeReport* report : reports) {
    for (const Worker& worker : report->workers) {
      const SlotKeys keys = keys_of(worker.slot);
      if (keys.all.empty()) continue;
      KeyHolders& holders = groups[keys];
      ++holders.workers;
      holders.nodes.insert(report->node.name);
      holders.rails.insert(worker.slot.rails.begin(), worker.slot.rails.end());
    }
  }
  if (reports.size() < 2 || groups.empty()) return {};
  // Of equally large groups, one of full members is the usual one.
  const auto usual = std::ranges::max_element(groups, {}, [](const auto& group) {
    return std::pair(group.second.workers, (*group.first.taken.rbegin() & full_member) != 0);
  });
  const SlotKeys& theirs = usual->first;
  Findings findings;
  for (const auto& [keys, holders] : groups) {
    const bool is_usual = &keys == &theirs;
    if (is_usual && holders.nodes.size() == 1) continue;
    if (std::ranges::all_of(keys.taken, [&](int key) { return reaches(key, theirs.taken); })) continue;
    const bool could_talk = std::ranges::any_of(keys.all, [&](int key) { return reaches(key, theirs.all); });
    const std::string others =
        is_usual ? "and limited members cannot reach each other"
                 : text("where the workers on {} have {}",
                        host_range({usual->second.nodes.begin(), usual->second.nodes.end()}),
                        in_hex(could_talk ? theirs.taken : theirs.all));
    findings += make_finding(
        Code::partitions_differ, error_unless(could_talk),
        text("InfiniBand partition key {} on {}, {}", in_hex(could_talk ? keys.taken : keys.all),
             join({holders.rails.begin(), holders.rails.end()}, ", "), others),
        text("{}sk the admin to make these ports full members of the others' partition, or leave the nodes "
             "out "
             "with --exclude.",
             could_talk
                 ? "Set UCX_IB_PKEY to the low 15 bits of a key that all ports have. If there is none, a"
                 : "A"));
    findings.back().nodes.assign(holders.nodes.begin(), holders.nodes.end());
  }
  return findings;
}

}  // namespace presto
