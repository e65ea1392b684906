#include "common/placement/port_kinds.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace presto {
namespace {

// The ports of one card share its PCI link, so two of them need not carry twice as much as one.
double total_gbps_of(const PortList& ports) {
  std::map<std::string, double> by_card;
  for (const PortEvidence* evidence : ports) {
    const bool can_add = evidence->port->rate_gbps > 0 && evidence->model->role != CardRole::virtual_function;
    double& sum = by_card[evidence->card];
    sum = can_add ? sum + evidence->gbps : evidence->gbps;
    if (evidence->model->gbps > 0) sum = std::min(sum, std::max(evidence->model->gbps, evidence->gbps));
  }
  double total = 0;
  for (const auto& [card, gbps] : by_card) total += gbps;
  return total;
}

std::size_t count_cards(const PortList& ports) {
  std::set<std::string> cards;
  for (const PortEvidence* evidence : ports) cards.insert(evidence->card);
  return cards.size();
}

// What the kind can be trusted to carry, set against other kinds.
double credited_gbps(const PortKind& kind, bool has_infiniband) {
  const RdmaPort& port = *kind.first().port;
  if (port.fabric != Fabric::roce) return total_gbps_of(kind.ports);
  // The second port of the front end, and of any DPU, is there for redundancy.
  if (kind.has_default_route && kind.ports.size() <= 2) return kind.first().gbps;
  if (kind.first().is_dpu() && port.rate_gbps > 0)
    return kind.first().gbps * static_cast<double>(count_cards(kind.ports));
  if (kind.ports.size() > 2) return total_gbps_of(kind.ports);
  // A file has only the model's rate, and an Ethernet card beside InfiniBand seldom runs at that.
  return total_gbps_of(kind.ports) / (port.rate_gbps == 0 && has_infiniband && kind.is_one_card() ? 2 : 1);
}

// A server with few slots has its management card on a GPU's switch for want of another place.
bool is_outclassed(const PortKind& kind, const PortKind& other) {
  const double gbps = kind.first().gbps;
  if (kind.is_front_end() && kind.ports.size() <= 2) {
    const bool is_faster = other.first().gbps > gbps || (kind.is_one_card() && other.first().gbps == gbps);
    return is_faster && other.total_gbps > kind.total_gbps;
  }
  return other.first().gbps > gbps && other.total_gbps > kind.total_gbps * far_faster;
}

}  // namespace

bool is_same_model(const PortEvidence& one, const PortEvidence& other) {
  const auto model = [](const RdmaPort& port) {
    return std::tuple(port.fabric, port.soft_roce,
                      std::string_view(port.soft_roce ? "" : port.pci_id.c_str()));
  };
  return model(*one.port) == model(*other.port);
}

bool is_same_subnet(const PortEvidence& one, const PortEvidence& other) {
  return one.port->subnet.empty() || other.port->subnet.empty() || one.port->subnet == other.port->subnet;
}

std::vector<PortKind> rank_port_kinds(const PortList& ports, const PortList& of_dead_cards) {
  std::vector<PortKind> kinds;
  for (const PortEvidence* evidence : ports) {
    auto kind = std::ranges::find_if(kinds, [&](const PortKind& known) {
      const PortEvidence& other = known.first();
      const bool is_same_rate =
          evidence->port->rate_gbps == 0 || other.port->rate_gbps == 0 || evidence->gbps == other.gbps;
      return is_same_model(*evidence, other) && is_same_subnet(*evidence, other) && is_same_rate &&
             evidence->extra == other.extra;
    });
    if (kind == kinds.end()) kind = kinds.emplace(kind);
    kind->ports.push_back(evidence);
    kind->gpus |= evidence->gpus;
    kind->has_default_route = kind->has_default_route || evidence->has_default_route;
  }
  const bool has_infiniband =
      std::ranges::any_of(ports, [](const PortEvidence* one) { return one->port->fabric == Fabric::ib; });
  for (PortKind& kind : kinds) {
    PortList dead = kind.is_front_end() ? PortList{} : of_dead_cards;
    std::erase_if(dead, [&](const PortEvidence* one) {
      return !is_same_model(*one, kind.first()) || one->gpus.empty() != kind.gpus.empty();
    });
    kind.total_gbps =
        credited_gbps(kind, has_infiniband) + kind.first().gbps * static_cast<double>(count_cards(dead));
  }
  for (PortKind& kind : kinds) {
    if (std::ranges::any_of(kinds, [&](const PortKind& other) { return is_outclassed(kind, other); }))
      kind.gpus = {};
  }
  // RoCE loses a tie because any recent Ethernet card offers it, whether or not the switches are set up for
  // it.
  std::ranges::stable_sort(kinds, std::greater(), [](const PortKind& kind) {
    return std::tuple(kind.gpus.size(), kind.total_gbps, !kind.first().is_dpu(), !kind.has_default_route,
                      kind.first().port->fabric == Fabric::ib, kind.first().gbps);
  });
  return kinds;
}

}  // namespace presto
