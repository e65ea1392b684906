#include <algorithm>
#include <map>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/placement/address_source.hpp"
#include "common/placement/balanced_matching.hpp"
#include "common/placement/partial_plan.hpp"

namespace presto {
namespace {

using RailLists = std::vector<std::vector<int>>;  // by slot: places in PartialPlan.rails

[[noreturn]] void refuse_named_rail(const PartialPlan& partial, const std::string& name, const Rail* match) {
  std::vector<std::string> known;
  for (const Rail& rail : partial.rails) {
    if (rail.usable()) known.push_back(rail.name);
  }
  const std::string_view fabric = title_of(partial.plan.fabric);
  const std::string fix = known.empty() ? "Bring a network interface up and give it an address."
                                        : text("Choose from the {} rails here: {}. Or drop --presto-rails.",
                                               fabric, join(known, ", "));
  if (match == nullptr) {
    throw Refusal(make_finding(Code::rail_unknown, text("there is no {} rail '{}'", fabric, name), fix));
  }
  const char* fault = partial.plan.fabric == Fabric::tcp ? "is down or has no address" : "is down";
  if (match->ignored) fault = "is on the site's list of ignored devices";
  throw Refusal(make_finding(Code::rail_unusable, text("rail {} {}", match->name, fault), fix));
}

// A device without a port stands for the first of its ports that can be used.
int find_named_rail(const PartialPlan& partial, const std::string& name) {
  const Rail* match = nullptr;
  for (int index = 0; index < std::ssize(partial.rails); ++index) {
    const Rail& rail = partial.rails[index];
    if (rail.name != name && rail.device != name) continue;
    if (rail.usable()) return index;
    if (match == nullptr) match = &rail;
  }
  refuse_named_rail(partial, name, match);
}

RailLists rails_by_hand(const PartialPlan& partial) {
  RailLists lists;
  for (const Slot& slot : partial.plan.slots) {
    std::vector<int>& list = lists.emplace_back();
    for (const std::string& name :
         partial.request.rails[partial.request.rails.size() == 1 ? 0 : slot.index]) {
      const int rail = find_named_rail(partial, name);
      if (std::count(list.begin(), list.end(), rail) == 0) list.push_back(rail);
    }
  }
  return lists;
}

// Under tcp, --presto-address also says which devices carry the data.
std::vector<int> candidates_of(const PartialPlan& partial, const Slot& slot) {
  if (partial.plan.fabric != Fabric::tcp || partial.request.addresses.empty() ||
      partial.request.node_address) {
    return nearest_rails(partial.rails, partial.anchor_of(slot));
  }
  const std::vector<AddressSource> sources = requested_address_sources(partial, slot.index);
  std::vector<Rail> rails = partial.rails;
  for (Rail& rail : rails) {
    rail.ignored = std::none_of(sources.begin(), sources.end(), [&](const AddressSource& source) {
      return source.device->name == rail.name;
    });
  }
  return nearest_rails(rails, partial.anchor_of(slot));
}

// Hands each rail that no slot has yet to one of the slots that have none nearer.
void add_idle_rails(RailLists& lists, const RailLists& candidates, std::size_t rail_count) {
  std::vector<std::vector<int>> takers(rail_count);
  for (int slot = 0; slot < std::ssize(candidates); ++slot) {
    for (const int rail : candidates[slot]) takers[rail].push_back(slot);
  }
  for (const std::vector<int>& list : lists) takers[list.front()].clear();
  std::vector<int> idle;
  for (int rail = 0; rail < std::ssize(takers); ++rail) {
    if (!takers[rail].empty()) idle.push_back(rail);
  }
  std::erase(takers, std::vector<int>{});
  const std::vector<int> slots = match_balanced(takers, static_cast<int>(lists.size()));
  for (std::size_t i = 0; i < idle.size(); ++i) lists[slots[i]].push_back(idle[i]);
}

// Slots with the same candidates can swap rails freely. Dealing them in order gives 0,0,1,1 and not 0,1,0,1,
// which also keeps a slot beside the rail next to its GPU on the bus where hwloc cannot tell.
void deal_in_order(RailLists& lists, const RailLists& candidates) {
  std::map<std::vector<int>, std::vector<int>> equals;
  for (int slot = 0; slot < std::ssize(lists); ++slot) equals[candidates[slot]].push_back(slot);
  for (const auto& [unused, slots] : equals) {
    std::vector<int> pool;
    for (const int slot : slots) pool.insert(pool.end(), lists[slot].begin(), lists[slot].end());
    std::sort(pool.begin(), pool.end());
    auto next = pool.begin();
    for (const int slot : slots) {
      for (int& rail : lists[slot]) rail = *next++;
    }
  }
}

RailLists balanced_nearest_rails(const PartialPlan& partial) {
  RailLists candidates;
  for (const Slot& slot : partial.plan.slots) candidates.push_back(candidates_of(partial, slot));
  RailLists lists;
  for (const int rail : match_balanced(candidates, static_cast<int>(partial.rails.size())))
    lists.push_back({rail});
  add_idle_rails(lists, candidates, partial.rails.size());
  deal_in_order(lists, candidates);
  return lists;
}

std::string describe_proximity(Proximity proximity, bool by_gpu) {
  const char* owner = by_gpu ? "the GPU's" : "its";
  switch (proximity) {
    case Proximity::pci_switch:
      return "on the GPU's PCI switch";
    case Proximity::host_bridge:
      return "on the GPU's host bridge";
    case Proximity::numa_node:
      return text("on {} NUMA node", owner);
    case Proximity::socket:
      return text("on {} socket", owner);
    case Proximity::other_socket:
      return "on another socket";
    case Proximity::unknown:
      break;
  }
  return "locality unknown";
}

std::vector<std::string> nearer_rails_down(const PartialPlan& partial, const Anchor& anchor,
                                           const Rail& own) {
  std::vector<std::string> names;
  for (const Rail& rail : partial.rails) {
    if (rail.down && !rail.ignored && anchor.rank(*rail.locality) > anchor.rank(*own.locality)) {
      names.push_back(rail.name);
    }
  }
  return names;
}

// Fills in why the slot has these rails, and warns where they are not what one would hope for.
void explain_rails(PartialPlan& partial, Slot& slot, const std::vector<int>& list,
                   const std::vector<int>& load) {
  const Anchor anchor = partial.anchor_of(slot);
  const Rail& farthest = partial.rails[*std::min_element(list.begin(), list.end(), [&](int one, int other) {
    return anchor.proximity(*partial.rails[one].locality) < anchor.proximity(*partial.rails[other].locality);
  })];
  const Proximity proximity = anchor.proximity(*farthest.locality);
  const bool named = !partial.request.rails.empty();
  const bool by_address = !named && partial.plan.fabric == Fabric::tcp && !partial.request.addresses.empty();
  slot.why =
      describe_proximity(proximity, slot.gpu && partial.layout.locates(partial.gpus[slot.index]->locality));
  if (named || by_address) slot.why = text("by --presto-{}, {}", named ? "rails" : "address", slot.why);

  const auto down =
      named || by_address ? std::vector<std::string>{} : nearer_rails_down(partial, anchor, farthest);
  if (!down.empty()) {
    slot.why += "; nearer but down: " + join(down, ", ");
    partial.plan.findings +=
        make_finding(Code::rail_down, "a nearer rail is down: " + join(down, ", "),
                     "Bring the port up, or add it to the ignored devices in helperd.toml.")
            .for_slot(slot.index);
  } else if (proximity == Proximity::other_socket && !named && !by_address) {
    slot.why += "; none is nearer";
  }
  if (load[list.front()] > 1) slot.why += text("; {} slots share it", load[list.front()]);
  if (proximity != Proximity::other_socket) return;
  partial.plan.findings +=
      make_finding(
          Code::rail_far,
          text("rail {} is on another socket, so traffic crosses the link between them", farthest.name),
          named || by_address
              ? "Choose a device on the worker's socket; presto-slots plan shows the nearest."
              : "This socket has no usable rail. Add one, or keep the workers to the other socket.")
          .for_slot(slot.index);
}

// In the probe's words, so that a launch says it once.
void warn_of_slow_rails(PartialPlan& partial, const RailLists& lists) {
  if (partial.plan.fabric == Fabric::efa) return;
  double usual = 0;
  for (const Rail& rail : partial.rails) usual = std::max(usual, rail.usable() ? rail.rate_gbps : 0);
  for (const Slot& slot : partial.plan.slots) {
    for (const int index : lists[slot.index]) {
      const Rail& rail = partial.rails[index];
      if (rail.rate_gbps == 0 || rail.rate_gbps == usual || rail.soft_roce) continue;
      partial.plan.findings +=
          make_finding(Code::rail_slow,
                       text("rail {}: the port runs at {:g} Gb/s, where the node's other ports of its model "
                            "run at {:g}",
                            rail.name, rail.rate_gbps, usual),
                       "Check its cable and switch port, or choose other rails with --presto-rails.")
              .for_slot(slot.index);
    }
  }
}

void warn_of_unpaired_dma_functions(PartialPlan& partial) {
  if (partial.gpus.empty() || (partial.plan.fabric != Fabric::ib && partial.plan.fabric != Fabric::roce))
    return;
  std::vector<std::string> paired;
  bool any_unpaired = false;
  for (const DmaFunction& function : partial.inventory.dma_functions) {
    paired.insert(paired.end(), function.verbs_devices.begin(), function.verbs_devices.end());
    any_unpaired = any_unpaired || function.verbs_devices.empty();
  }
  const auto is_unpaired = [&](const Rail& rail) {
    return rail.usable() && std::ranges::count(paired, rail.device) == 0;
  };
  if (!any_unpaired || std::ranges::none_of(partial.rails, is_unpaired)) return;
  partial.plan.findings += make_finding(
      Code::locality_unknown,
      text("{} which data-direct card belongs to which GPU, so a worker may get another GPU's card",
           partial.inventory.recorded ? "a topology file does not tell" : "the driver does not tell"),
      partial.inventory.recorded ? "Run presto-slots plan on the node itself."
                                 : "Install an rdma-core that has mlx5dv_get_data_direct_sysfs_path, or name "
                                   "each slot's rail in --presto-rails.");
}

// GPU workers have been warned by now, and with a single rail there is nothing to get wrong.
void warn_of_unlocated_rails(PartialPlan& partial) {
  const auto unlocated = std::count_if(partial.rails.begin(), partial.rails.end(), [&](const Rail& rail) {
    return rail.usable() && !partial.layout.locates(*rail.locality);
  });
  if (unlocated < 2 || !partial.gpus.empty() || !is_rdma(partial.plan.fabric)) return;
  partial.plan.findings +=
      make_finding(Code::locality_unknown,
                   "the machine does not tell which NUMA node a rail is on, so rails are spread evenly",
                   text("{} Or name each slot's rails in --presto-rails.", how_to_report_locality));
}

// UCX opens two paths on a port with NDR's lanes or faster, as one queue pair does not fill it, and one for
// each port of a bond. EFA spreads a single queue pair's packets by itself.
int paths_on(const Rail& rail) {
  if (rail.fabric != Fabric::ib && rail.fabric != Fabric::roce) return 1;
  constexpr double slowest_ndr_gbps = 200;
  return rail.rate_gbps >= slowest_ndr_gbps || rail.device.find("_bond_") != std::string::npos ? 2 : 1;
}

}  // namespace

std::vector<int> nearest_rails(const std::vector<Rail>& rails, const Anchor& anchor) {
  std::vector<int> nearest;
  int best = -1;
  for (int index = 0; index < std::ssize(rails); ++index) {
    if (!rails[index].usable()) continue;
    const int rank = anchor.rank(*rails[index].locality);
    if (rank > best) nearest.clear();
    best = std::max(best, rank);
    if (rank == best) nearest.push_back(index);
  }
  return nearest;
}

void assign_rails(PartialPlan& partial) {
  if (partial.plan.fabric == Fabric::off) return;
  const bool named = !partial.request.rails.empty();
  // Only tcp gets here without a rail: a file that lists no network device, or a node that has no address.
  if (!named && partial.rails.empty()) return;
  const RailLists lists = named ? rails_by_hand(partial) : balanced_nearest_rails(partial);
  if (!named) {
    warn_of_unlocated_rails(partial);
    warn_of_unpaired_dma_functions(partial);
    warn_of_slow_rails(partial, lists);
  }
  std::vector<int> load(partial.rails.size());
  for (const std::vector<int>& list : lists) {
    for (const int rail : list) ++load[rail];
  }
  for (Slot& slot : partial.plan.slots) {
    for (const int rail : lists[slot.index]) {
      slot.rails.push_back(partial.rails[rail].name);
      slot.soft_roce = slot.soft_roce || partial.rails[rail].soft_roce;
      slot.extra_paths += paths_on(partial.rails[rail]) - 1;
    }
    explain_rails(partial, slot, lists[slot.index], load);
  }
}

}  // namespace presto
