#include "common/placement/link_health.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/port_errors.hpp"
#include "common/placement/ignored_devices.hpp"

namespace presto {
namespace {

// What runs at less than both ends can do, in words; empty for a sound link. A card in an older or narrower
// slot is sound.
std::string shortfall_of(const PciLink& link, bool may_be_resting) {
  std::vector<std::string> parts;
  if (link.lanes > 0 && link.lanes < link.best_lanes)
    parts.push_back(text("{} of {} lanes", link.lanes, link.best_lanes));
  if (!may_be_resting && link.gigatransfers > 0 && link.gigatransfers < link.best_gigatransfers)
    parts.push_back(text("{:g} of {:g} GT/s", link.gigatransfers, link.best_gigatransfers));
  return join(parts, " and ");
}

// A link above a switch serves several devices, and is told once.
class LinkJudge {
 public:
  void add_gpu(const Gpu& gpu, const IdSet& slots) { add_path("GPU " + gpu.pci, gpu.pci_path, true, slots); }

  void add_port(const RdmaPort& port, const IdSet& slots) {
    add_path(port.name(), port.pci_path, false, slots);
    if (auto unstable = judge_port_errors(port.name(), port.recent, Period::lately)) {
      unstable->slots = slots;
      findings_ += std::move(*unstable);
    }
  }

  void add_path(const std::string& device, const std::vector<PciLink>& path, bool is_gpu,
                const IdSet& slots) {
    for (const PciLink& link : path) {
      // An idle GPU lowers the speed of its own link, and keeps the width.
      const std::string shortfall = shortfall_of(link, is_gpu && &link == &path.front());
      if (shortfall.empty()) continue;
      Degraded& degraded = degraded_[{link.device, shortfall}];
      degraded.devices.insert(device);
      degraded.slots |= slots;
    }
  }

  Findings findings() && {
    for (const auto& [link, degraded] : degraded_) {
      findings_ +=
          make_finding(Code::pcie_link_degraded,
                       text("the PCIe link at {}, on the way to {}, has trained to {}", link.first,
                            join({degraded.devices.begin(), degraded.devices.end()}, ", "), link.second),
                       "Both its ends can do more, and these workers will set the pace. Reboot the node or "
                       "reseat the card, "
                       "or leave the node out with --exclude.");
      findings_.back().slots = degraded.slots;
    }
    return std::move(findings_);
  }

 private:
  struct Degraded {
    std::set<std::string> devices;
    IdSet slots;
  };

  std::map<std::pair<std::string, std::string>, Degraded> degraded_;  // by address and shortfall
  Findings findings_;
};

}  // namespace

Findings judge_links(const Inventory& inventory, const std::vector<Slot>& slots) {
  std::map<std::string, IdSet> users;  // by a GPU's address or a rail's name
  for (const Slot& slot : slots) {
    if (slot.gpu) users[slot.gpu->pci].insert(slot.index);
    for (const std::string& rail : slot.rails) users[rail].insert(slot.index);
  }
  LinkJudge judge;
  for (const Gpu& gpu : inventory.gpus) {
    if (users.contains(gpu.pci)) judge.add_gpu(gpu, users.at(gpu.pci));
  }
  for (const RdmaPort& port : inventory.rdma_ports) {
    if (users.contains(port.name())) judge.add_port(port, users.at(port.name()));
  }
  for (const NetDevice& card : inventory.net_devices) {
    if (users.contains(card.name)) judge.add_path(card.name, card.pci_path, false, users.at(card.name));
  }
  return std::move(judge).findings();
}

void keep_to_named_partition(Slot& slot, const Environment& ours, const Environment& user) {
  constexpr const char* variable = "UCX_IB_PKEY";
  constexpr int partition_bits = 0x7fff;
  const std::string named = value_of(ours.contains(variable) ? ours : user, variable);
  if (!named.starts_with("0x")) return;
  const long partition = std::strtol(named.c_str(), nullptr, 16);
  for (std::vector<int>& keys : slot.partition_keys) {
    const auto is_other = [&](int key) { return (key & partition_bits) != partition; };
    // A port that lacks it keeps its keys, by which the verdict can name it.
    if (!std::ranges::all_of(keys, is_other)) std::erase_if(keys, is_other);
  }
}

Findings judge_links_of_node(const Inventory& inventory, const Site& site) {
  LinkJudge judge;
  for (const Gpu& gpu : inventory.gpus) {
    if (!site_ignores(site, {gpu.pci, gpu.uuid})) judge.add_gpu(gpu, {});
  }
  for (const RdmaPort& port : inventory.rdma_ports) {
    if (is_rdma(port.fabric) && !port.manages_switches && !is_listed(site.ignored_devices, port))
      judge.add_port(port, {});
  }
  return std::move(judge).findings();
}

}  // namespace presto
