#include "tests/unit/placement_judge.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "common/base/format.hpp"

namespace presto::test {
namespace {

constexpr double most_ways_to_try = 5000;

using Choices = std::vector<std::vector<int>>;  // by slot: its nearest rails

// Tries every way to give the slots from `slot` on one rail each, and returns the least load of the busiest.
int least_busiest_load(const Choices& choices, std::size_t slot, std::map<int, int>& load, int busiest) {
  if (slot == choices.size()) return busiest;
  int least = static_cast<int>(choices.size());
  for (const int rail : choices[slot]) {
    least = std::min(least, least_busiest_load(choices, slot + 1, load, std::max(busiest, ++load[rail])));
    --load[rail];
  }
  return least;
}

class PlacementJudge {
 public:
  PlacementJudge(const Request& request, const Inventory& inventory, const Grant& grant, const Plan& plan)
      : request_(request), inventory_(inventory), grant_(grant), plan_(plan) {
    for (const NumaNode& node : inventory.numa_nodes) {
      if (node.cpus.empty()) continue;
      socket_of_[node.id] = node.socket;
      if (node.cpus.intersects(grant.cpus)) granted_nodes_.insert(node.id);
    }
    for (const Gpu& gpu : inventory.gpus) {
      if (request.gpus && std::count(grant.gpus.begin(), grant.gpus.end(), gpu.pci) > 0)
        gpus_.push_back(&gpu);
    }
    for (const RdmaPort& port : inventory.rdma_ports) {
      if (!is_rdma(plan.fabric) || port.fabric != plan.fabric || port.down) continue;
      const auto out = std::ranges::find(plan.left_out, port.name(), &LeftOutPort::name);
      if (out == plan.left_out.end()) rails_.push_back(&port);
      has_port_ =
          has_port_ || out == plan.left_out.end() || out->reason.find("NVSwitch") == std::string::npos;
    }
  }

  std::vector<std::string> judge() {
    const bool lacks_gpus = !gpus_.empty() && std::ssize(gpus_) < request_.workers;
    const bool lacks_rails = is_rdma(plan_.fabric) && !has_port_;
    expect(has_error(plan_.findings) == (lacks_gpus || lacks_rails),
           "refused only for lack of GPUs or rails");
    expect(request_.fabric == Fabric::automatic || plan_.fabric == request_.fabric, "a named fabric is kept");
    expect(std::ssize(plan_.slots) == (has_error(plan_.findings) ? 0 : request_.workers),
           "a slot per worker");
    if (plan_.slots.empty()) return broken_;
    judge_grant();
    if (!gpus_.empty()) judge_gpus();
    if (request_.bind != Bind::off) judge_cores();
    if (request_.bind != Bind::off && gpus_.empty()) judge_blocks();
    if (!rails_.empty()) judge_rails();
    if (!rails_.empty() && !gpus_.empty() && broken_.empty()) judge_choice_of_gpus();
    return broken_;
  }

 private:
  void expect(bool holds, const char* rule, const Slot* slot = nullptr) {
    if (!holds) broken_.push_back(slot != nullptr ? text("slot {}: {}", slot->index, rule) : rule);
  }

  bool warns(const char* code, const Slot& slot) const {
    return std::any_of(plan_.findings.begin(), plan_.findings.end(), [&](const Finding& finding) {
      return code_name(finding) == code && (finding.slots.empty() || finding.slots.contains(slot.index));
    });
  }

  const Gpu* gpu_of(const Slot& slot) const {
    for (const Gpu* gpu : gpus_) {
      if (slot.gpu && gpu->pci == slot.gpu->pci) return gpu;
    }
    return nullptr;
  }

  bool is_taken(const Gpu* gpu) const {
    return std::any_of(plan_.slots.begin(), plan_.slots.end(),
                       [&](const Slot& slot) { return gpu_of(slot) == gpu; });
  }

  IdSet sockets_of(const IdSet& nodes) const {
    IdSet sockets;
    for (const int node : nodes) sockets.insert(socket_of_.at(node));
    return sockets;
  }

  IdSet domains_of(const IdSet& nodes) const {
    return request_.bind == Bind::socket ? sockets_of(nodes) : nodes;
  }

  std::vector<int> home_of(const Gpu& gpu) const { return domains_of(gpu.locality.numa_nodes).ids(); }

  bool is_located(const Locality& locality) const {
    return socket_of_.size() == 1 || locality.numa_nodes.size() < socket_of_.size();
  }

  void judge_grant() {
    IdSet used;
    for (const Slot& slot : plan_.slots) {
      used |= slot.cpus;
      expect(!slot.cpus.empty() && grant_.cpus.includes(slot.cpus), "only granted CPUs", &slot);
      expect(!slot.numa_nodes.empty() && granted_nodes_.includes(slot.numa_nodes), "only nodes with CPUs",
             &slot);
      expect(gpus_.empty() ? !slot.gpu : gpu_of(slot) != nullptr, "a granted GPU, if there are any", &slot);
      expect(request_.bind != Bind::off || slot.cpus == grant_.cpus, "unbound, all CPUs", &slot);
      for (const NumaNode& node : inventory_.numa_nodes) {
        expect(!node.cpus.intersects(slot.cpus) || slot.numa_nodes.contains(node.id), "memory beside CPUs",
               &slot);
      }
    }
    expect(!gpus_.empty() || used == grant_.cpus, "CPU workers use every granted core");
  }

  void judge_gpus() {
    std::map<std::vector<int>, int> taken;  // by the domains near them
    const Gpu* last = nullptr;
    for (const Slot& slot : plan_.slots) {
      const Gpu* gpu = gpu_of(slot);
      if (gpu == nullptr) return;
      expect(last == nullptr || gpu > last, "a GPU each, in PCI order", &slot);
      last = gpu;
      const IdSet& near = gpu->locality.numa_nodes;
      ++taken[home_of(*gpu)];
      if (request_.bind == Bind::off) continue;
      expect(is_located(gpu->locality) || warns("locality-unknown", slot), "warned of no locality", &slot);
      expect(near.intersects(granted_nodes_) ? domains_of(near).includes(domains_of(slot.numa_nodes))
                                             : warns("gpu-far", slot),
             "on its GPU's node, or warned", &slot);
    }
    for (const Gpu* idle : gpus_) {
      if (is_taken(idle) || !idle->locality.numa_nodes.intersects(granted_nodes_)) continue;
      const int beside_it = taken[home_of(*idle)];
      for (const auto& [nodes, count] : taken)
        expect(count <= beside_it + 1, "GPUs are spread over NUMA nodes");
    }
  }

  void judge_cores() {
    std::map<int, std::map<int, int>> cores_of;  // by domain and slot
    std::map<int, int> granted_cores;
    std::map<int, int> used_cores;
    std::vector<std::pair<int, const Slot*>> sharers;
    for (const Core& core : inventory_.cores) {
      const IdSet cpus = core.cpus & grant_.cpus;
      if (cpus.empty()) continue;
      const int domain = domains_of({core.numa_node}).front();
      int owners = 0;
      for (const Slot& slot : plan_.slots) {
        if (!slot.cpus.intersects(cpus)) continue;
        expect(slot.cpus.includes(cpus), "no core is split", &slot);
        ++cores_of[domain][slot.index];
        if (++owners > 1) sharers.emplace_back(domain, &slot);
      }
      ++granted_cores[domain];
      used_cores[domain] += std::min(owners, 1);
    }
    for (const auto& [domain, slot] : sharers) {
      expect(granted_cores[domain] < std::ssize(cores_of[domain]), "shared only where cores are too few",
             slot);
      expect(warns("cores-shared", *slot), "warned of shared cores", slot);
    }
    int all_cores = 0;
    for (const auto& [domain, counts] : cores_of) {
      const auto [least, most] = std::minmax_element(
          counts.begin(), counts.end(), [](auto one, auto other) { return one.second < other.second; });
      expect(most->second - least->second <= 1, "a node's cores are split evenly");
      expect(used_cores[domain] == granted_cores[domain], "a node in use has no idle core");
      all_cores += granted_cores[domain];
    }
    expect(!gpus_.empty() || sharers.empty() || all_cores < request_.workers,
           "CPU workers share as a last resort");
  }

  void judge_blocks() {
    std::vector<int> order;  // the granted domains, neighbours together
    for (const Core& core : inventory_.cores) {
      const int domain = domains_of({core.numa_node}).front();
      if (core.cpus.intersects(grant_.cpus) && std::count(order.begin(), order.end(), domain) == 0)
        order.push_back(domain);
    }
    std::vector<int> walked;
    const std::size_t fair_share = order.size() / plan_.slots.size();
    for (const Slot& slot : plan_.slots) {
      const IdSet own = domains_of(slot.numa_nodes);
      expect(fair_share == 0 ? own.size() == 1 : own.size() - fair_share <= 1, "a fair number of whole nodes",
             &slot);
      std::copy_if(order.begin(), order.end(), std::back_inserter(walked),
                   [&](int domain) { return own.contains(domain); });
    }
    if (fair_share == 0) walked.erase(std::unique(walked.begin(), walked.end()), walked.end());
    expect(walked == order, "slots go through the nodes in blocks");
  }

  int nearness(const Slot& slot, const Locality& rail) const {
    if (const Gpu* gpu = gpu_of(slot)) {
      const std::vector<int>& path = gpu->locality.ancestors;
      return static_cast<int>(
          std::mismatch(path.begin(), path.end(), rail.ancestors.begin(), rail.ancestors.end()).first -
          path.begin());
    }
    if (slot.numa_nodes.size() == socket_of_.size()) return 3;
    if (!is_located(rail)) return 1;
    if (rail.numa_nodes.intersects(slot.numa_nodes)) return 3;
    return sockets_of(rail.numa_nodes).intersects(sockets_of(slot.numa_nodes)) ? 2 : 0;
  }

  std::vector<int> nearest_to(const Slot& slot) const {
    std::map<int, std::vector<int>> by_nearness;
    for (int rail = 0; rail < std::ssize(rails_); ++rail)
      by_nearness[nearness(slot, rails_[rail]->locality)].push_back(rail);
    return by_nearness.rbegin()->second;
  }

  void judge_rails() {
    Choices choices;
    std::vector<int> load(rails_.size());
    double ways = 1;
    for (const Slot& slot : plan_.slots) {
      const Gpu* gpu = gpu_of(slot);
      const IdSet home = sockets_of(gpu != nullptr && is_located(gpu->locality) ? gpu->locality.numa_nodes
                                                                                : slot.numa_nodes);
      std::size_t own = 0;
      bool far = false;
      for (const int rail : choices.emplace_back(nearest_to(slot))) {
        if (std::count(slot.rails.begin(), slot.rails.end(), rails_[rail]->name()) == 0) continue;
        ++own;
        ++load[rail];
        far = far || !sockets_of(rails_[rail]->locality.numa_nodes).intersects(home);
      }
      expect(own > 0 && own == slot.rails.size(), "its rails are up, and none is nearer", &slot);
      expect(far == warns("rail-far", slot), "warned of a rail on another socket, and only then", &slot);
      ways *= static_cast<double>(choices.back().size());
    }
    for (const Slot& slot : plan_.slots) {
      const std::vector<int>& nearest = choices[slot.index];
      const auto [least, most] = std::minmax_element(
          nearest.begin(), nearest.end(), [&](int one, int other) { return load[one] < load[other]; });
      expect(load[*least] > 0, "no nearest rail is idle", &slot);
      const bool has_busiest = std::count(slot.rails.begin(), slot.rails.end(), rails_[*most]->name()) > 0;
      expect(!has_busiest || load[*most] <= load[*least] + 1, "no equally near rail is less busy", &slot);
    }
    if (ways > most_ways_to_try) return;
    std::map<int, int> trial;
    expect(*std::max_element(load.begin(), load.end()) == least_busiest_load(choices, 0, trial, 0),
           "the busiest rail carries as few slots as brute force can find");
  }

  // How evenly a choice of GPUs, a bit for each, lies over the machine and its rails. Less is better in both.
  std::pair<std::multiset<std::pair<bool, int>>, int> spread_of(unsigned chosen,
                                                                const Choices& nearest) const {
    std::map<std::vector<int>, int> taken;
    std::multiset<std::pair<bool, int>> crowding;
    Choices choices;
    for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
      if ((chosen >> gpu & 1U) == 0) continue;
      crowding.emplace(gpus_[gpu]->locality.numa_nodes.intersects(granted_nodes_),
                       ++taken[home_of(*gpus_[gpu])]);
      choices.push_back(nearest[gpu]);
    }
    std::map<int, int> trial;
    return {crowding, least_busiest_load(choices, 0, trial, 0)};
  }

  void judge_choice_of_gpus() {
    Choices nearest;
    unsigned planned = 0;
    double ways = 1;
    for (const Gpu* gpu : gpus_) {
      planned |= is_taken(gpu) ? 1U << nearest.size() : 0;
      ways *= 1 + static_cast<double>(nearest.emplace_back(nearest_to({.gpu = SlotGpu{gpu->pci}})).size());
      if (ways > most_ways_to_try || request_.bind == Bind::socket) return;
    }
    const auto [crowding, busiest] = spread_of(planned, nearest);
    for (unsigned other = 0; other < 1U << gpus_.size(); ++other) {
      if (std::popcount(other) != request_.workers) continue;
      const auto [other_crowding, other_busiest] = spread_of(other, nearest);
      expect(other_crowding != crowding || other_busiest >= busiest,
             "no GPUs as well spread would load the rails less");
    }
  }

  const Request& request_;
  const Inventory& inventory_;
  const Grant& grant_;
  const Plan& plan_;
  std::map<int, int> socket_of_;  // of the nodes with CPUs
  IdSet granted_nodes_;
  std::vector<const Gpu*> gpus_;
  std::vector<const RdmaPort*> rails_;
  bool has_port_ = false;  // of the plan's fabric, that leads out of the node
  std::vector<std::string> broken_;
};

}  // namespace

std::vector<std::string> broken_rules(const Request& request, const Inventory& inventory, const Grant& grant,
                                      const Plan& plan) {
  return PlacementJudge(request, inventory, grant, plan).judge();
}

}  // namespace presto::test
