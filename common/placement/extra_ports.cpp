#include "common/placement/extra_ports.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <set>

#include "common/placement/port_kinds.hpp"

namespace presto {
namespace {

using Places = IdSet PortEvidence::*;  // its GPUs, or its sockets

std::map<int, int> count_ports_by_place(const PortList& ports, Places places) {
  std::map<int, int> counts;
  for (const PortEvidence* evidence : ports) {
    for (const int place : evidence->*places) ++counts[place];
  }
  return counts;
}

// Whether `others` serve the port's place as well as any other place.
bool is_surplus(const PortEvidence& evidence, const PortList& others) {
  const Places places = evidence.gpus.empty() ? &PortEvidence::sockets : &PortEvidence::gpus;
  std::map<int, int> counts = count_ports_by_place(others, places);
  if ((evidence.*places).empty()) return false;
  const int here = counts[(evidence.*places).front()];
  std::erase_if(counts, [&](const auto& entry) { return (evidence.*places).contains(entry.first); });
  return !counts.empty() &&
         std::ranges::all_of(counts, [&](const auto& entry) { return entry.second <= here; });
}

bool are_in_one_ip_network(const PortList& ports) {
  return ports.size() > 1 && std::ranges::all_of(ports, [&](const PortEvidence* one) {
           return shares_ip_network(*one, {ports.front()});
         });
}

// Ports that are down count, so that a storage card does not move up when the fabric's card beside it fails.
bool is_port_of_a_card(const PortEvidence& evidence) {
  const bool is_apart =
      evidence.fault == PortFault::virtual_function || evidence.fault == PortFault::switch_management;
  return !is_apart && !evidence.port->soft_roce &&
         (evidence.port->fabric == Fabric::ib || evidence.port->fabric == Fabric::roce);
}

class ExtraPortFinder {
 public:
  ExtraPortFinder(const std::vector<PortEvidence>& all, std::size_t gpus) : gpus_(gpus) {
    for (const PortEvidence& evidence : all) {
      if (!is_port_of_a_card(evidence)) continue;
      ports_.push_back(&evidence);
      ++ports_on_card_[evidence.card];
    }
    for (const PortEvidence* evidence : ports_) widths_.insert(width_of(*evidence));
  }

  PortExtra judge(const PortEvidence& evidence) const {
    if (!is_port_of_a_card(evidence)) return PortExtra::none;
    if (is_front_end(evidence)) return PortExtra::default_route;
    if (is_on_unlike_card(evidence)) return PortExtra::unlike_card;
    return is_in_other_network(evidence) ? PortExtra::other_network : PortExtra::none;
  }

 private:
  int width_of(const PortEvidence& evidence) const { return ports_on_card_.at(evidence.card); }

  template <typename Test>
  PortList peers_of(const PortEvidence& evidence, Test is_ordinary) const {
    PortList peers = ports_;
    std::erase_if(peers, [&](const PortEvidence* peer) {
      return !is_same_model(*peer, evidence) || peer->gpus.empty() != evidence.gpus.empty() ||
             !is_ordinary(*peer);
    });
    return peers;
  }

  bool is_front_end(const PortEvidence& evidence) const {
    if (!evidence.has_default_route || evidence.port->fabric != Fabric::roce) return false;
    const PortList peers =
        peers_of(evidence, [&](const PortEvidence& peer) { return peer.card != evidence.card; });
    return !shares_ip_network(evidence, peers) && std::ranges::any_of(peers, &PortEvidence::is_usable) &&
           (are_in_one_ip_network(peers) || is_surplus(evidence, peers));
  }

  // One PCI id stands for a model's cards with one port and with two.
  bool is_on_unlike_card(const PortEvidence& evidence) const {
    if (widths_.size() == 1) return false;
    const auto gpus_of = [](const PortList& ports) {
      return count_ports_by_place(ports, &PortEvidence::gpus).size();
    };
    const auto is_alike = [&](const PortEvidence& peer) { return width_of(peer) == width_of(evidence); };
    const PortList unlike = peers_of(evidence, std::not_fn(is_alike));
    // Without switches, as on a GB200, the fabric shows in a card with one port for each GPU.
    const bool is_outnumbered = evidence.gpus.empty()
                                    ? width_of(evidence) > 1 && unlike.size() == gpus_
                                    : gpus_of(unlike) > gpus_of(peers_of(evidence, is_alike));
    return is_outnumbered && !shares_ip_network(evidence, unlike) && is_surplus(evidence, unlike);
  }

  // Two planes of a fabric are about equally large.
  bool is_in_other_network(const PortEvidence& evidence) const {
    if (evidence.networks.empty()) return false;
    const auto is_with_it = [&](const PortEvidence& peer) { return shares_ip_network(peer, {&evidence}); };
    const PortList others = peers_of(evidence, std::not_fn(is_with_it));
    PortList live = others;
    std::erase_if(live, [](const PortEvidence* one) { return one->fault == PortFault::down; });
    return are_in_one_ip_network(live) && others.size() >= 2 * peers_of(evidence, is_with_it).size() &&
           is_surplus(evidence, others);
  }

  std::size_t gpus_;
  PortList ports_;
  std::map<std::string, int> ports_on_card_;
  std::set<int> widths_;  // the numbers of ports that the cards have
};

}  // namespace

void mark_extra_ports(std::vector<PortEvidence>& all, std::size_t gpus) {
  const ExtraPortFinder finder(all, gpus);
  for (PortEvidence& evidence : all) evidence.extra = finder.judge(evidence);
}

std::string describe_extra(PortExtra extra) {
  if (extra == PortExtra::default_route)
    return "has the default route, and is in none of the fabric's IP networks";
  if (extra == PortExtra::other_network)
    return "an extra port, outside the one IP network of the fabric's ports";
  return "on an extra card, with another number of ports than the fabric's cards";
}

PortList crowded_ports(const PortList& rails, bool by_switch) {
  const Places places = by_switch ? &PortEvidence::gpus : &PortEvidence::sockets;
  // On a live node, the second port of an InfiniBand card has shown that it is in the first one's subnet.
  PortList counted;
  std::set<std::string> cards;
  std::ranges::copy_if(rails, std::back_inserter(counted), [&](const PortEvidence* one) {
    return cards.insert(one->card).second || one->port->fabric != Fabric::ib || one->port->rate_gbps == 0;
  });
  std::map<int, int> counts = count_ports_by_place(counted, places);
  if (counts.empty()) return {};
  const std::size_t served = counts.size();
  const int fewest = std::ranges::min_element(counts, {}, &std::pair<const int, int>::second)->second;
  std::erase_if(counts, [&](const auto& entry) { return entry.second == fewest; });
  if (counts.size() * 2 > served) return {};
  PortList live = rails;
  std::erase_if(live, [](const PortEvidence* one) { return !one->is_usable(); });
  if (are_in_one_ip_network(live)) return {};
  std::erase_if(live, [&](const PortEvidence* one) {
    return (one->*places).empty() || !counts.contains((one->*places).front());
  });
  return live;
}

bool shares_ip_network(const PortEvidence& evidence, const PortList& others) {
  return std::ranges::any_of(others, [&](const PortEvidence* other) {
    return std::ranges::find_first_of(other->networks, evidence.networks, {}, &Subnet::str, &Subnet::str) !=
           other->networks.end();
  });
}

}  // namespace presto
