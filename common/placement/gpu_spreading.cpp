#include "common/placement/gpu_spreading.hpp"

#include <algorithm>
#include <tuple>

#include "common/placement/balanced_matching.hpp"

namespace presto {
namespace {

class GpuSpreader {
 public:
  GpuSpreader(const PartialPlan& partial, const IdSet& gpus)
      : by_socket_(partial.request.bind == Bind::socket), rail_load_(partial.rails.size()) {
    IdSet nodes_with_cores;
    for (const NumaNode& node : partial.inventory.numa_nodes) {
      if (node.cpus.intersects(partial.grant.cpus)) nodes_with_cores.insert(node.id);
    }
    for (const int gpu : gpus) {
      const Locality& locality = partial.inventory.gpus[gpu].locality;
      const Anchor anchor(partial.layout, &locality, partial.layout.nodes());
      Candidate& candidate = candidates_.emplace_back(Candidate{gpu, &locality});
      candidate.sockets = partial.layout.sockets_of(locality.numa_nodes);
      candidate.lacks_cores = !locality.numa_nodes.intersects(nodes_with_cores);
      candidate.rails = nearest_rails(partial.rails, anchor);
      if (candidate.rails.empty()) continue;
      candidate.proximity = anchor.proximity(*partial.rails[candidate.rails[0]].locality);
      for (const int rail : candidate.rails) rails_in_reach_.insert(rail);
    }
  }

  // Takes the GPU on which those taken so far weigh least.
  void take_one() {
    std::vector<Cost> costs;
    for (const Candidate& candidate : candidates_) costs.push_back(cost_of(candidate));
    count(candidates_[std::min_element(costs.begin(), costs.end()) - costs.begin()], 1);
  }

  // Taking GPUs one by one can only estimate how their rails will be shared. This trades one for another that
  // is no worse for CPUs, if that does relieve the busiest rail.
  bool trade_one() {
    if (rails_in_reach_.empty()) return false;
    const int busiest = busiest_load();
    if ((busiest - 1) * rails_in_reach_.size() < taken().size()) return false;
    for (Candidate& out : candidates_) {
      if (!out.taken) continue;
      count(out, -1);
      for (Candidate& in : candidates_) {
        if (in.taken || in.rails == out.rails || crowding_of(in) > crowding_of(out)) continue;
        count(in, 1);
        if (busiest_load() < busiest) return true;
        count(in, -1);
      }
      count(out, 1);
    }
    return false;
  }

  bool has_nothing_to_go_by(const NumaLayout& layout) const {
    return std::all_of(candidates_.begin(), candidates_.end(), [&](const Candidate& candidate) {
      return !layout.locates(*candidate.locality) && candidate.rails == candidates_.front().rails;
    });
  }

  std::vector<int> taken() const {
    std::vector<int> gpus;
    for (const Candidate& candidate : candidates_) {
      if (candidate.taken) gpus.push_back(candidate.gpu);
    }
    return gpus;
  }

 private:
  // A slot's load is spread over its nearest rails; this divides evenly by up to 16 of them.
  static constexpr std::int64_t whole_slot = 720720;

  struct Candidate {
    int gpu;
    const Locality* locality;
    IdSet sockets;
    bool lacks_cores = false;
    std::vector<int> rails;
    Proximity proximity = Proximity::unknown;
    bool taken = false;
    int on_node = 0;  // these three count the GPUs taken so far
    int on_socket = 0;
    int shared_links = 0;
  };
  using Crowding = std::tuple<bool, int, int>;
  using Cost = std::tuple<bool, Crowding, std::int64_t, bool, int, int, std::int64_t, int>;

  // `change` is 1 to take the GPU and -1 to give it back.
  void count(Candidate& changed, int change) {
    changed.taken = change > 0;
    for (const int rail : changed.rails)
      rail_load_[rail] += change * (whole_slot / std::ssize(changed.rails));
    for (Candidate& other : candidates_) {
      other.on_node += other.locality->numa_nodes == changed.locality->numa_nodes ? change : 0;
      other.on_socket += other.sockets == changed.sockets ? change : 0;
      other.shared_links += change * shared_ancestors(*other.locality, *changed.locality);
    }
  }

  Crowding crowding_of(const Candidate& candidate) const {
    return {candidate.lacks_cores, by_socket_ ? candidate.on_socket : 0, candidate.on_node};
  }

  Cost cost_of(const Candidate& candidate) const {
    std::int64_t load = 0;
    for (const int rail : candidate.rails) load += rail_load_[rail];
    load /= std::max<std::int64_t>(std::ssize(candidate.rails), 1);
    return {candidate.taken,
            crowding_of(candidate),
            load / whole_slot,
            candidate.proximity == Proximity::other_socket,
            candidate.on_socket,
            -static_cast<int>(candidate.proximity),
            load,
            candidate.shared_links};
  }

  int busiest_load() const {
    std::vector<std::vector<int>> choices;
    for (const Candidate& candidate : candidates_) {
      if (candidate.taken) choices.push_back(candidate.rails);
    }
    std::vector<int> load(rail_load_.size());
    for (const int rail : match_balanced(choices, static_cast<int>(load.size()))) ++load[rail];
    return *std::max_element(load.begin(), load.end());
  }

  bool by_socket_;  // slots split the cores of a socket, not those of a NUMA node
  std::vector<Candidate> candidates_;
  IdSet rails_in_reach_;
  std::vector<std::int64_t> rail_load_;
};

// A hypervisor that hides locality still lists the GPUs of one socket before those of the next.
std::vector<int> evenly_spaced(const IdSet& gpus, std::size_t count) {
  std::vector<int> chosen(count);
  for (std::size_t i = 0; i < count; ++i) chosen[i] = gpus.ids()[i * gpus.size() / count];
  return chosen;
}

}  // namespace

std::vector<int> spread_gpus(const PartialPlan& partial, const IdSet& usable) {
  if (usable.size() == partial.plan.slots.size()) return usable.ids();
  GpuSpreader spreader(partial, usable);
  if (spreader.has_nothing_to_go_by(partial.layout)) return evenly_spaced(usable, partial.plan.slots.size());
  for (std::size_t slot = 0; slot < partial.plan.slots.size(); ++slot) spreader.take_one();
  while (spreader.trade_one()) {
  }
  return spreader.taken();
}

}  // namespace presto
