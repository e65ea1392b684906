#include "helperd/slots/report/proof_summary.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>
#include <unordered_map>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/model/request.hpp"

namespace presto {
namespace {

// {"version": 1, "mode": ..., "legs": [{"from": {"node": ..., "slot": ...}, "to": ..., "ok": ..., "gbps":
// ...}]}
class LegReader : public nlohmann::json_sax<Json> {
 public:
  explicit LegReader(const std::vector<Worker>& workers) {
    for (const Worker& worker : workers) {
      const LegEnd end{number_of(worker.node), static_cast<std::uint32_t>(worker.slot.index)};
      if (!worker.slot.rails.empty()) summary_.rails[end] = join(worker.slot.rails, "+");
    }
  }

  ProofSummary result() {
    if (version_ != 1 || !has_legs_)
      throw std::invalid_argument("it is no proof of version 1, which this release reads");
    return std::move(summary_);
  }

  bool key(string_t& name) override {
    if (depth_ < keys_.size()) keys_[depth_] = name;
    return true;
  }
  bool string(string_t& value) override {
    if (depth_ == top && keys_[top] == "mode") summary_.mode = value;
    if (LegEnd* end = end_with_key("node")) end->node = number_of(value);
    return true;
  }
  bool number_unsigned(number_unsigned_t value) override {
    if (depth_ == top && keys_[top] == "version") version_ = value;
    if (LegEnd* end = end_with_key("slot"))
      end->slot = static_cast<std::uint32_t>(std::min<number_unsigned_t>(value, max_workers_per_node));
    return number_float(static_cast<double>(value), {});
  }
  bool number_float(number_float_t value, const string_t& /*digits*/) override {
    if (is_in_leg(in_leg) && keys_[in_leg] == "gbps" && value >= 0) leg_.gbps = value;
    return true;
  }
  bool boolean(bool value) override {
    if (is_in_leg(in_leg) && keys_[in_leg] == "ok") leg_.ok = value;
    return true;
  }
  bool start_object(std::size_t /*size*/) override {
    ++depth_;
    if (is_in_leg(in_leg)) leg_ = {};
    return true;
  }
  bool end_object() override {
    if (is_in_leg(in_leg)) {
      if (summary_.nodes.empty()) throw std::invalid_argument("a leg names no node");
      summary_.legs.push_back(leg_);
    }
    return end_array();
  }
  bool start_array(std::size_t /*size*/) override {
    has_legs_ |= depth_ == top && keys_[top] == "legs";
    ++depth_;
    return true;
  }
  bool end_array() override {
    --depth_;
    return true;
  }
  bool null() override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const Json::exception& fault) override {
    throw std::invalid_argument(fault.what());
  }

 private:
  enum Depth : std::size_t { top = 1, in_leg = 3, in_end = 4 };

  bool is_in_leg(Depth depth) const { return depth_ == depth && keys_[top] == "legs"; }

  LegEnd* end_with_key(std::string_view name) {
    if (!is_in_leg(in_end) || keys_[in_end] != name) return nullptr;
    if (keys_[in_leg] == "from") return &leg_.from;
    return keys_[in_leg] == "to" ? &leg_.to : nullptr;
  }

  std::uint32_t number_of(const std::string& node) {
    const auto [entry, is_new] =
        node_numbers_.try_emplace(node, static_cast<std::uint32_t>(summary_.nodes.size()));
    if (is_new) summary_.nodes.push_back(node);
    return entry->second;
  }

  ProofSummary summary_;
  std::unordered_map<std::string, std::uint32_t> node_numbers_;
  std::size_t depth_ = 0;
  std::array<std::string, in_end + 1> keys_;  // the latest at each depth
  ProvenLeg leg_;
  std::uint64_t version_ = 0;
  bool has_legs_ = false;
};

}  // namespace

std::string ProofSummary::name_end(LegEnd end) const {
  return text("{} slot {}", nodes.at(end.node), end.slot);
}

std::string ProofSummary::name_shared_ends(std::size_t first, std::size_t count) const {
  constexpr std::size_t max_named_places = 3;
  using Place = std::pair<std::uint32_t, std::string_view>;  // a node, and one of its rails or none
  const auto places_of = [&](const ProvenLeg& leg) {
    std::set<Place> places;
    for (const LegEnd end : {leg.from, leg.to}) {
      places.emplace(end.node, "");
      if (rails.contains(end)) places.emplace(end.node, rails.at(end));
    }
    return places;
  };
  std::vector<ProvenLeg> rest(legs.begin() + static_cast<std::ptrdiff_t>(first),
                              legs.begin() + static_cast<std::ptrdiff_t>(first + count));
  std::vector<std::string> parts;
  while (!rest.empty() && parts.size() < max_named_places) {
    std::map<Place, std::size_t> counts;
    for (const ProvenLeg& leg : rest) {
      for (const Place& place : places_of(leg)) ++counts[place];
    }
    const auto [best, most] = *std::ranges::max_element(
        counts, {}, [](const auto& entry) { return std::pair(entry.second, !entry.first.second.empty()); });
    // Legs that all join the same two nodes do not tell which end is at fault.
    std::map<std::uint32_t, std::size_t> legs_at_node;
    std::erase_if(rest, [&, chosen = best](const ProvenLeg& leg) {
      if (!places_of(leg).contains(chosen)) return false;
      ++legs_at_node[leg.from.node == chosen.first ? leg.to.node : leg.from.node];
      return true;
    });
    if (parts.empty() && most * 10 < count) return "spread over many nodes";
    std::string place =
        best.second.empty() ? nodes.at(best.first) : text("rail {} of {}", best.second, nodes.at(best.first));
    const std::uint32_t other = legs_at_node.begin()->first;
    place = legs_at_node.size() == 1 && other != best.first
                ? text("between {} and {}", place, nodes.at(other))
                : "at " + place;
    parts.push_back(text("{} {}", most == count ? "all" : std::to_string(most), place));
  }
  return join(parts, "; ");
}

ProofSummary summarize_proof(std::istream& file, const std::vector<Worker>& workers) {
  LegReader reader(workers);
  Json::sax_parse(file, &reader);
  ProofSummary proof = reader.result();
  std::vector<ProvenLeg>& legs = proof.legs;
  std::ranges::stable_sort(legs, {},
                           [](const ProvenLeg& leg) { return std::tuple(leg.ok, leg.gbps == 0, leg.gbps); });
  const auto passed = std::ranges::find(legs, true, &ProvenLeg::ok);
  const auto unmeasured = std::ranges::find(passed, legs.end(), 0.0, &ProvenLeg::gbps);
  proof.failed = static_cast<std::size_t>(passed - legs.begin());
  if (passed == unmeasured) return proof;
  proof.lowest_gbps = passed->gbps;
  proof.highest_gbps = (unmeasured - 1)->gbps;
  const double usual = (passed + (unmeasured - passed) * 3 / 4)->gbps;
  proof.slow = static_cast<std::size_t>(
      std::ranges::lower_bound(passed, unmeasured, usual / 2, {}, &ProvenLeg::gbps) - passed);
  return proof;
}

}  // namespace presto
