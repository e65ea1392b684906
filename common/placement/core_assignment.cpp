#include <algorithm>
#include <map>
#include <numeric>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/placement/partial_plan.hpp"

namespace presto {
namespace {

// What slots split among them: the granted cores of a NUMA node, or under --presto-bind=socket of a socket.
struct Domain {
  IdSet nodes;
  int socket = 0;
  std::vector<Core> cores;
  std::vector<int> slots;
};

using Domains = std::vector<Domain*>;

// In the order of hwloc's tree, so that neighbours follow each other whatever their numbers.
std::vector<Domain> granted_domains(const PartialPlan& partial) {
  std::map<int, int> socket_of;
  for (const NumaNode& node : partial.inventory.numa_nodes) socket_of[node.id] = node.socket;
  std::vector<Domain> domains;
  std::map<int, std::size_t> place_of;
  for (const Core& core : partial.inventory.cores) {
    IdSet cpus = core.cpus & partial.grant.cpus;
    if (cpus.empty()) continue;
    const int socket = socket_of[core.numa_node];
    const auto [entry, is_new] =
        place_of.try_emplace(partial.request.bind == Bind::socket ? socket : core.numa_node, domains.size());
    if (is_new) domains.push_back({.socket = socket});
    domains[entry->second].nodes.insert(core.numa_node);
    domains[entry->second].cores.push_back({std::move(cpus), core.numa_node});
  }
  if (!domains.empty()) return domains;
  throw Refusal(make_finding(Code::grant_unknown, "the workers have no CPU to run on",
                             "Check the step's CPUs, or that the topology lists some."));
}

// Seats each further slot where it gets most cores, so that the smallest worker is as large as can be. Of
// equal seats it takes one on the socket with fewest slots, whose rails are least busy.
void seat_in_blocks(const Domains& domains, const std::vector<int>& slots, bool fill_every_domain) {
  std::vector<std::size_t> seats(domains.size(), fill_every_domain ? 1 : 0);
  const auto tenants = [&](std::size_t i) { return domains[i]->slots.size() + seats[i] + 1; };
  std::map<int, std::size_t> on_socket;
  for (std::size_t i = 0; i < domains.size(); ++i) on_socket[domains[i]->socket] += tenants(i) - 1;
  for (std::size_t seated = fill_every_domain ? domains.size() : 0; seated < slots.size(); ++seated) {
    std::size_t best = 0;
    for (std::size_t i = 1; i < domains.size(); ++i) {
      const std::size_t here = domains[i]->cores.size() * tenants(best);
      const std::size_t there = domains[best]->cores.size() * tenants(i);
      const bool emptier_socket = on_socket[domains[i]->socket] < on_socket[domains[best]->socket];
      if (here > there || (here == there && emptier_socket)) best = i;
    }
    ++seats[best];
    ++on_socket[domains[best]->socket];
  }
  auto slot = slots.begin();
  for (std::size_t i = 0; i < domains.size(); ++i) {
    for (std::size_t seat = 0; seat < seats[i]; ++seat) domains[i]->slots.push_back(*slot++);
  }
}

// Runs of neighbouring domains whose lengths differ by at most one; the longer ones keep to a socket if they
// can.
void seat_across_domains(const Domains& domains, const std::vector<int>& slots) {
  const std::size_t length = domains.size() / slots.size();
  std::size_t spare = domains.size() % slots.size();
  std::size_t first = 0;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const std::size_t end = first + length;
    const bool longer =
        spare > 0 && (spare == slots.size() - i || domains[end]->socket == domains[end - 1]->socket);
    if (longer) --spare;
    for (; first < end + (longer ? 1 : 0); ++first) domains[first]->slots.push_back(slots[i]);
  }
}

void seat(const Domains& domains, const std::vector<int>& slots) {
  const bool vacant =
      std::all_of(domains.begin(), domains.end(), [](const Domain* d) { return d->slots.empty(); });
  if (vacant && slots.size() < domains.size()) {
    seat_across_domains(domains, slots);
  } else {
    seat_in_blocks(domains, slots, vacant);
  }
}

Domains domains_on(std::vector<Domain>& domains, const IdSet& nodes) {
  Domains found;
  for (Domain& domain : domains) {
    if (domain.nodes.intersects(nodes)) found.push_back(&domain);
  }
  return found;
}

// The nodes themselves if `available` has any of them, else what it has on their socket, else all of it.
IdSet nearest_nodes(const NumaLayout& layout, const IdSet& nodes, const IdSet& available) {
  if (nodes.intersects(available)) return nodes & available;
  const IdSet on_socket = layout.nodes_on(layout.sockets_of(nodes)) & available;
  return on_socket.empty() ? available : on_socket;
}

void seat_gpu_slots(PartialPlan& partial, std::vector<Domain>& domains) {
  IdSet granted_nodes;
  for (const Domain& domain : domains) granted_nodes |= domain.nodes;
  // Slots with the least choice are seated first, and those away from their GPU last.
  std::map<std::tuple<bool, std::size_t, std::vector<int>>, std::vector<int>> groups;
  for (const Slot& slot : partial.plan.slots) {
    const Locality& gpu = partial.gpus[slot.index]->locality;
    const IdSet nodes = nearest_nodes(partial.layout, gpu.numa_nodes, granted_nodes);
    const bool located = partial.layout.locates(gpu);
    const bool away = located && !nodes.intersects(gpu.numa_nodes);
    groups[{away, nodes.size(), nodes.ids()}].push_back(slot.index);
    if (!located) {
      partial.plan.findings +=
          make_finding(Code::locality_unknown,
                       "the machine does not tell which NUMA node a GPU is on, so workers are spread evenly",
                       how_to_report_locality);
    } else if (away) {
      partial.plan.findings +=
          make_finding(Code::gpu_far,
                       text("no core of the GPU's NUMA node {} was granted", gpu.numa_nodes.str()),
                       "Ask for whole nodes, or add --gres-flags=enforce-binding.")
              .for_slot(slot.index);
    }
  }
  for (const auto& [key, slots] : groups) {
    IdSet nodes;
    for (const int node : std::get<2>(key)) nodes.insert(node);
    seat(domains_on(domains, nodes), slots);
  }
}

// Within a socket, lines the slots up as their GPUs' nodes are, so that each gets the cores beside its own.
void order_by_gpu_node(const PartialPlan& partial, Domain& domain) {
  std::map<int, std::ptrdiff_t> first_core;
  for (const int slot : domain.slots) {
    const IdSet& nodes = partial.gpus[slot]->locality.numa_nodes;
    first_core[slot] = std::find_if(domain.cores.begin(), domain.cores.end(),
                                    [&](const Core& core) { return nodes.contains(core.numa_node); }) -
                       domain.cores.begin();
  }
  std::sort(domain.slots.begin(), domain.slots.end(), [&](int one, int other) {
    return std::pair(first_core[one], one) < std::pair(first_core[other], other);
  });
}

void split_cores(PartialPlan& partial, const Domain& domain) {
  const std::size_t cores = domain.cores.size();
  const std::size_t slots = domain.slots.size();
  Finding shared = make_finding(
      Code::cores_shared,
      text("{} workers share {} of NUMA node {}", slots, counted(cores, "core"), domain.nodes.str()),
      "Start fewer workers, or ask Slurm for more CPUs.");
  for (std::size_t i = 0; i < slots; ++i) {
    Slot& slot = partial.plan.slots[domain.slots[i]];
    const std::size_t first = i * cores / slots;
    const std::size_t end = std::max((i + 1) * cores / slots, first + 1);
    for (std::size_t core = first; core < end; ++core) {
      for (const int cpu : domain.cores[core].cpus) slot.cpus.insert(cpu);
    }
    slot.numa_nodes |= domain.nodes;
    shared.slots.insert(slot.index);
  }
  if (cores < slots) partial.plan.findings += std::move(shared);
}

void leave_unbound(PartialPlan& partial, const std::vector<Domain>& domains) {
  Domain whole;
  for (const Domain& domain : domains) {
    whole.nodes |= domain.nodes;
    whole.cores.insert(whole.cores.end(), domain.cores.begin(), domain.cores.end());
  }
  for (Slot& slot : partial.plan.slots) {
    whole.slots = {slot.index};
    split_cores(partial, whole);
  }
}

// A node may have CPUs but no memory, or none that the cpuset allows.
void keep_to_granted_memory(PartialPlan& partial) {
  IdSet available = partial.grant.memory_nodes & partial.layout.nodes();
  if (available.empty()) available = partial.grant.memory_nodes;
  if (available.empty()) return;
  for (Slot& slot : partial.plan.slots) {
    if (!slot.numa_nodes.intersects(available)) {
      partial.plan.findings +=
          make_finding(Code::memory_far,
                       text("NUMA node {} has no memory that the workers may use", slot.numa_nodes.str()),
                       "Check the node's memory modules and the job's cpuset.mems.")
              .for_slot(slot.index);
    }
    slot.numa_nodes = nearest_nodes(partial.layout, slot.numa_nodes, available);
  }
}

void share_memory(PartialPlan& partial) {
  std::vector<Slot>& slots = partial.plan.slots;
  for (const NumaNode& node : partial.inventory.numa_nodes) {
    const auto uses_node = [&](const Slot& slot) { return slot.numa_nodes.contains(node.id); };
    const auto users = static_cast<std::uint64_t>(std::count_if(slots.begin(), slots.end(), uses_node));
    const std::uint64_t ordinary_bytes =
        node.memory_bytes - std::min(node.huge_page_bytes, node.memory_bytes);
    for (Slot& slot : slots) slot.memory_bytes += uses_node(slot) ? ordinary_bytes / users : 0;
  }
  if (partial.grant.memory_limit_bytes == 0) return;
  for (Slot& slot : slots) {
    slot.memory_bytes =
        std::min<std::uint64_t>(slot.memory_bytes, partial.grant.memory_limit_bytes / slots.size());
  }
}

// Slots do not straddle NUMA nodes, so a number of workers that does not fit them leaves some much larger.
void note_uneven_slots(PartialPlan& partial) {
  const auto [smallest, largest] =
      std::ranges::minmax(partial.plan.slots, {}, [](const Slot& slot) { return slot.cpus.size(); });
  const bool is_by_rounding = largest.cpus.size() < smallest.cpus.size() + 3;  // a core has up to 2 threads
  if (!partial.gpus.empty() || is_by_rounding || smallest.cpus.size() * 3 > largest.cpus.size() * 2) return;
  partial.plan.findings +=
      make_finding(Code::slots_uneven,
                   text("the workers get from {} to {} CPUs, and the smallest sets the pace",
                        smallest.cpus.size(), largest.cpus.size()),
                   "Choose a number of workers that is a multiple or a divisor of the number of NUMA nodes.");
}

// Only those that --presto-bind=socket would put to use: on a socket that has a worker.
void note_idle_numa_nodes(PartialPlan& partial, const std::vector<Domain>& domains) {
  if (partial.gpus.empty() || partial.request.bind != Bind::numa) return;
  IdSet busy_sockets;
  for (const Domain& domain : domains) {
    if (!domain.slots.empty()) busy_sockets.insert(domain.socket);
  }
  IdSet idle;
  for (const Domain& domain : domains) {
    if (domain.slots.empty() && busy_sockets.contains(domain.socket)) idle |= domain.nodes;
  }
  if (idle.empty()) return;
  partial.plan.findings +=
      make_finding(Code::numa_nodes_idle,
                   text("the workers keep to their GPUs' NUMA nodes, and leave the cores "
                        "and memory of NUMA node{} {} unused",
                        idle.size() > 1 ? "s" : "", idle.str()),
                   "--presto-bind=socket shares out each GPU's whole socket.");
}

}  // namespace

void assign_cores(PartialPlan& partial) {
  std::vector<Domain> domains = granted_domains(partial);
  if (partial.request.bind == Bind::off) {
    leave_unbound(partial, domains);
  } else if (partial.gpus.empty()) {
    std::vector<int> slots(partial.plan.slots.size());
    std::iota(slots.begin(), slots.end(), 0);
    seat(domains_on(domains, partial.layout.nodes()), slots);
  } else {
    seat_gpu_slots(partial, domains);
    for (Domain& domain : domains) order_by_gpu_node(partial, domain);
  }
  for (const Domain& domain : domains) split_cores(partial, domain);
  keep_to_granted_memory(partial);
  share_memory(partial);
  note_uneven_slots(partial);
  note_idle_numa_nodes(partial, domains);
}

}  // namespace presto
