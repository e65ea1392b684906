#include "common/placement/likeliest_ports.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/placement/extra_ports.hpp"
#include "common/placement/nearness.hpp"
#include "common/placement/port_kinds.hpp"

namespace presto {
namespace {

constexpr const char* how_to_overrule =
    "To settle it, list the fabric's ports as fabric_devices in helperd.toml, or give --presto-rails.";

// The second port of a card is often left without a cable, and says nothing.
PortList ports_of_dead_cards(const std::vector<PortEvidence>& all) {
  std::set<std::string> live_cards;
  for (const PortEvidence& evidence : all) {
    if (evidence.fault != PortFault::down && evidence.fault != PortFault::virtual_function)
      live_cards.insert(evidence.card);
  }
  PortList dead;
  for (const PortEvidence& evidence : all) {
    if (evidence.fault == PortFault::down && !live_cards.contains(evidence.card)) dead.push_back(&evidence);
  }
  return dead;
}

// Judges every port against the likeliest kind.
class PortJudge {
 public:
  PortJudge(const Inventory& inventory, const std::vector<PortEvidence>& all, const PortList& candidates)
      : inventory_(inventory),
        layout_(inventory),
        gpus_(gpu_places(inventory)),
        all_(all),
        dead_(ports_of_dead_cards(all)),
        kinds_(rank_port_kinds(candidates, dead_)),
        best_(kinds_.front()),
        model_(best_.first()),
        by_switch_(!best_.gpus.empty()) {
    for (const PortEvidence& evidence : all) {
      if (is_same_model(evidence, model_) && !evidence.gpus.empty() &&
          evidence.fault != PortFault::switch_management) {
        served_gpus_ |= evidence.gpus;
        served_sockets_ |= evidence.sockets;
      }
    }
    if (by_switch_) find_nearest_ports();
  }

  void judge(FabricPorts& choice, bool is_automatic) {
    choice.fabric = model_.port->fabric;
    choice.is_plain = by_switch_;
    choice.lacks_card_at_gpu = by_switch_ && has_unserved_gpu(layout_.sockets_of(layout_.nodes()));
    choice.evidence =
        by_switch_ ? "whose ports sit on the GPUs' PCI switches" : "the best that has a rail up";
    std::vector<std::string> doubtful;
    for (std::size_t index = 0; index < all_.size(); ++index) {
      const PortEvidence& evidence = all_[index];
      PortUse& use = choice.uses[index];
      const bool competes = is_automatic || evidence.port->fabric == choice.fabric;
      if (!evidence.is_usable()) {
        use.is_rail = is_absent_rail(evidence);
        if (competes && is_missed_for_its_address(evidence)) choice.findings += unaddressed_finding(evidence);
        continue;
      }
      use.reason = reason_against(evidence);
      use.is_rail = use.reason.empty();
      if (use.is_rail || !competes) continue;
      // A front end of the fabric's model is often slower, on a healthy node.
      const bool is_slow = may_have_dropped_in_rate(evidence);
      if (is_slow && (!evidence.has_default_route || fills_a_gap(evidence))) {
        choice.findings += slow_port_finding(evidence, use.reason);
      } else if (evidence.port->fabric == Fabric::ib && is_far_below_its_model(evidence)) {
        // Ethernet is often run far below a card's rate on purpose.
        choice.findings += slow_port_finding(
            evidence,
            text("runs at {:g} Gb/s, where its card can run at {:g}", evidence.gbps, evidence.model->gbps));
      } else if (is_slow || is_doubtful(evidence)) {
        doubtful.push_back(evidence.port->name());
      }
    }
    note_crowded_rails(choice);
    warn_of_likelier_dead_cards(choice, is_automatic);
    if (doubtful.empty()) return;
    choice.findings += make_finding(Code::rails_guessed,
                                    text("{} {} taken not to be part of the fabric, on thin evidence",
                                         join(doubtful, ", "), doubtful.size() == 1 ? "is" : "are"),
                                    text("presto-slots plan shows why. {}", how_to_overrule));
  }

 private:
  void note_crowded_rails(FabricPorts& choice) const {
    PortList rails;
    for (std::size_t index = 0; index < all_.size(); ++index) {
      if (choice.uses[index].is_rail && !all_[index].port->soft_roce) rails.push_back(&all_[index]);
    }
    std::vector<std::string> names;
    for (const PortEvidence* evidence : crowded_ports(rails, by_switch_))
      names.push_back(evidence->port->name());
    if (names.size() < 2) return;
    choice.findings +=
        make_finding(Code::rails_guessed,
                     text("{} are all taken to be part of the fabric, though other {} have fewer ports",
                          join(names, ", "), by_switch_ ? "GPUs" : "sockets"),
                     how_to_overrule);
  }

  // The ports that are up may be all that was ever cabled, unless the others have carried data. `auto` itself
  // tells of an InfiniBand that it passes over.
  void warn_of_likelier_dead_cards(FabricPorts& choice, bool is_automatic) const {
    if (by_switch_) return;
    std::vector<std::string> names;
    bool was_in_use = false;
    for (const PortEvidence* dead : dead_) {
      const Fabric fabric = dead->port->fabric;
      const bool competes = fabric == choice.fabric || (is_automatic && fabric == Fabric::roce);
      const bool is_likelier = dead->gpus.empty()
                                   ? best_.is_front_end() && dead->model->gbps >= far_faster * model_.gbps &&
                                         dead->model->gbps > model_.model->gbps
                                   : dead->model->gbps >= model_.gbps;
      if (!competes || !is_likelier) continue;
      names.push_back(dead->port->name());
      was_in_use = was_in_use || dead->port->was_in_use;
    }
    if (names.empty()) return;
    choice.findings += make_finding(
        Code::fabric_ports_down, error_unless(!was_in_use),
        text("the ports that look like the fabric are down ({}), so the workers take what may be storage or "
             "management ports",
             join(names, ", ")),
        "Check their cables and switches. If they are not in use, add them to ignored_devices in "
        "helperd.toml.");
  }

  // Where each GPU has a card on an inner switch, one on the outer switch is there for something else.
  void find_nearest_ports() {
    for (const int gpu : best_.gpus) {
      const auto depth = [&](const PortEvidence* evidence) {
        return shared_ancestors(gpus_[gpu], evidence->port->locality);
      };
      const int deepest = depth(std::ranges::max(best_.ports, {}, depth));
      for (const PortEvidence& evidence : all_) {
        if (depth(&evidence) >= deepest) nearest_.insert(&evidence);
      }
    }
    const auto own =
        std::ranges::count_if(nearest_, [&](const auto* one) { return holds(best_.ports, *one); });
    if (own < std::ssize(gpus_)) nearest_.clear();
  }

  static bool holds(const PortList& ports, const PortEvidence& evidence) {
    return std::ranges::count(ports, &evidence) > 0;
  }

  bool is_beside_gpu(const PortEvidence& evidence) const {
    return !evidence.gpus.empty() && (nearest_.empty() || nearest_.contains(&evidence));
  }

  // GPUs that have no card of the fabric's model on their switch.
  bool has_unserved_gpu(const IdSet& sockets) const {
    for (int gpu = 0; gpu < std::ssize(gpus_); ++gpu) {
      if (!served_gpus_.contains(gpu) && layout_.sockets_of(gpus_[gpu].numa_nodes).intersects(sockets))
        return true;
    }
    return false;
  }

  bool is_where_the_fabric_is(const PortEvidence& evidence) const {
    if (!by_switch_ || is_beside_gpu(evidence)) return true;
    // A data-direct card whose DMA function is unknown may be beside any GPU.
    if (std::ranges::any_of(inventory_.dma_functions,
                            [](const auto& dma) { return dma.verbs_devices.empty(); }))
      return true;
    return !evidence.sockets.intersects(served_sockets_) && has_unserved_gpu(evidence.sockets);
  }

  // Whether its GPUs, or without such evidence its socket, have fewer ports of the best kind than all others.
  bool fills_a_gap(const PortEvidence& evidence) const {
    const auto places = by_switch_ ? &PortEvidence::gpus : &PortEvidence::sockets;
    if ((evidence.*places).empty() || (!by_switch_ && best_.ports.size() < 2)) return false;
    std::map<int, int> ports_at;
    // A card of the fabric that is down leaves no gap for a storage port to fill.
    PortList members = by_switch_ ? dead_ : PortList{};
    std::erase_if(members, [&](const PortEvidence* one) { return !is_absent_rail(*one); });
    members.insert(members.end(), best_.ports.begin(), best_.ports.end());
    for (const PortEvidence* member : members) {
      for (const int place : member->*places) ++ports_at[place];
    }
    const int here = ports_at[(evidence.*places).front()];
    std::erase_if(ports_at, [&](const auto& entry) { return (evidence.*places).contains(entry.first); });
    if (!by_switch_ && (here == 0 || ports_at.empty())) return false;
    return here == 0 || (!ports_at.empty() && std::ranges::all_of(ports_at, [&](const auto& entry) {
             return entry.second > here;
           }));
  }

  bool is_extra(const PortEvidence& evidence) const {
    return evidence.extra != PortExtra::none && model_.extra == PortExtra::none &&
           is_same_model(evidence, model_);
  }

  // A port that trained at a lower rate, or a card that was replaced by another model.
  bool is_odd_member(const PortEvidence& evidence) const {
    if (evidence.port->soft_roce) return false;
    const bool is_its_equal = !evidence.is_dpu() && evidence.gbps >= model_.gbps;
    if (!is_same_model(evidence, model_) && !is_its_equal) return false;
    const bool shares_network = shares_ip_network(evidence, best_.ports);
    const bool is_on_front_end_card = std::ranges::any_of(all_, [&](const PortEvidence& other) {
      return other.has_default_route && other.card == evidence.card && is_same_model(other, evidence);
    });
    if (is_on_front_end_card) return shares_network && is_same_model(evidence, model_);
    if (shares_network) return true;
    if (is_same_model(evidence, model_)) return fills_a_gap(evidence);
    return by_switch_ && (evidence.port->fabric == Fabric::ib || evidence.port->rate_gbps > 0) &&
           fills_a_gap(evidence);
  }

  std::string reason_against(const PortEvidence& evidence) const {
    const RdmaPort& port = *evidence.port;
    // Its rate may be what made it lose.
    const std::string rate =
        is_far_below_its_model(evidence) ? text("; runs at {:g} Gb/s", evidence.gbps) : "";
    if (port.fabric != model_.port->fabric) return other_link_layer(port.fabric, model_.port->fabric) + rate;
    if (!is_where_the_fabric_is(evidence)) return "beside no GPU, unlike the fabric's ports";
    if (!is_same_subnet(evidence, model_)) return "on another InfiniBand subnet than the fabric";
    if (is_extra(evidence)) return describe_extra(evidence.extra);
    if (holds(best_.ports, evidence) || is_odd_member(evidence)) return {};
    if (port.soft_roce) return "soft-RoCE, where the node has RoCE cards";
    const char* route = evidence.has_default_route ? ", and has the default route" : "";
    if (is_same_model(evidence, model_))
      return text("runs at {:g} Gb/s, where the fabric runs at {:g}{}", evidence.gbps, model_.gbps, route);
    const auto name = [](const PortEvidence& card) {
      return card.model->name.empty() ? "model " + card.port->pci_id : std::string(card.model->name);
    };
    return text("{}{}, where the fabric's cards are {}{}{}", name(evidence),
                evidence.is_dpu() ? " (a DPU)" : "", name(model_), route, rate);
  }

  // A port that is down tells neither its rate nor its subnet.
  bool is_absent_rail(const PortEvidence& evidence) const {
    if (evidence.port->fabric != model_.port->fabric || is_extra(evidence)) return false;
    if (evidence.fault != PortFault::down && evidence.fault != PortFault::ignored) return false;
    return is_same_model(evidence, model_) ? is_where_the_fabric_is(evidence)
                                           : !by_switch_ && !evidence.gpus.empty();
  }

  bool is_missed_for_its_address(const PortEvidence& evidence) const {
    if (evidence.fault != PortFault::unaddressed || evidence.gbps < model_.gbps) return false;
    const bool has_stand_in = std::ranges::any_of(
        all_, [&](const PortEvidence& other) { return other.is_usable() && other.card == evidence.card; });
    if (has_stand_in) return false;
    if (by_switch_) return is_beside_gpu(evidence) && fills_a_gap(evidence);
    return !evidence.gpus.empty() || (model_.port->fabric == Fabric::roce && !evidence.is_dpu());
  }

  static Finding slow_port_finding(const PortEvidence& evidence, const std::string& reason) {
    return make_finding(Code::port_slow, text("{} is left out: it {}", evidence.port->name(), reason),
                        "If it belongs to the fabric, check its cable and switch port. If not, add it to "
                        "ignored_devices in helperd.toml.");
  }

  static Finding unaddressed_finding(const PortEvidence& evidence) {
    return make_finding(Code::port_unaddressed,
                        text("{} is left out: it {}", evidence.port->name(), describe_fault(evidence.fault)),
                        "Give its interface an address, or add the port to ignored_devices in helperd.toml.");
  }

  bool may_have_dropped_in_rate(const PortEvidence& evidence) const {
    return is_same_model(evidence, model_) && is_same_subnet(evidence, model_) && !is_extra(evidence) &&
           is_where_the_fabric_is(evidence) && evidence.gbps < model_.gbps;
  }

  // Where the front end has won over it.
  bool is_far_below_its_model(const PortEvidence& evidence) const {
    return best_.is_front_end() && !evidence.has_default_route && evidence.port->rate_gbps > 0 &&
           evidence.gbps * far_faster <= evidence.model->gbps && evidence.model->gbps > model_.gbps;
  }

  // A second fabric as good as the chosen one. A file tells that only of cards with the same PCI id.
  bool is_rival(const PortKind& kind) const {
    const RdmaPort& port = *kind.first().port;
    return !by_switch_ && kind.ports.size() >= best_.ports.size() && kind.first().gbps >= model_.gbps &&
           (port.rate_gbps > 0 || port.pci_id == model_.port->pci_id);
  }

  bool is_doubtful(const PortEvidence& evidence) const {
    if (is_extra(evidence)) return !by_switch_ || !evidence.has_default_route;
    const PortKind& kind =
        *std::ranges::find_if(kinds_, [&](const PortKind& one) { return holds(one.ports, evidence); });
    if (by_switch_ && evidence.gbps > model_.gbps && kind.total_gbps > best_.total_gbps &&
        !kind.is_front_end())
      return true;
    if (&kind != &best_ && !best_.is_front_end() && evidence.port->fabric == Fabric::roce) {
      const bool is_plain_ethernet =
          model_.port->fabric == Fabric::ib && evidence.gpus.empty() && !is_rival(kind);
      if (kind.is_front_end() || is_plain_ethernet || evidence.gbps * far_faster <= model_.gbps) return false;
    }
    if (evidence.port->soft_roce) return false;
    if (!by_switch_ || is_beside_gpu(evidence)) return true;
    return !evidence.sockets.empty() &&
           (!evidence.sockets.intersects(served_sockets_) || has_unserved_gpu(evidence.sockets));
  }

  const Inventory& inventory_;
  NumaLayout layout_;
  std::vector<Locality> gpus_;
  const std::vector<PortEvidence>& all_;
  PortList dead_;
  std::vector<PortKind> kinds_;
  const PortKind& best_;
  const PortEvidence& model_;  // stands for the best kind
  bool by_switch_;
  IdSet served_gpus_;  // these two have a card of the fabric's model beside a GPU, be it up or not
  IdSet served_sockets_;
  std::set<const PortEvidence*> nearest_;  // empty unless each GPU has a nearest port of its own
};

}  // namespace

void keep_likeliest_ports(FabricPorts& choice, const Inventory& inventory,
                          const std::vector<PortEvidence>& all, const PortList& candidates,
                          bool is_automatic) {
  PortJudge(inventory, all, candidates).judge(choice, is_automatic);
}

}  // namespace presto
