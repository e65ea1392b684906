#include "helperd/slots/report/proof_summary.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "common/base/host_range.hpp"
#include "common/base/json.hpp"

namespace presto {
namespace {

// {"version": 1, "mode": ..., "legs": [{"from": {"node": ..., "slot": ...}, "to": ..., "ok": ..., "gbps":
// ...}]}
class LegReader : public nlohmann::json_sax<Json> {
 public:
  explicit LegReader(const std::vector<std::string>& nodes) {
    const std::size_t per_cell =
        std::max<std::size_t>((nodes.size() + max_heat_map_side - 1) / max_heat_map_side, 1);
    for (std::size_t first = 0; first < nodes.size(); first += per_cell) {
      std::vector<std::string> sharing;
      for (std::size_t i = first; i < std::min(first + per_cell, nodes.size()); ++i) {
        sharing.push_back(nodes[i]);
        cell_of_node_[nodes[i]] = first / per_cell;
      }
      summary_.by_node.labels.push_back(host_range(sharing));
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
    if (LegEnd* end = end_with_key("node")) {
      if (const auto found = cell_of_node_.find(value); found != cell_of_node_.end())
        end->node = found->second;
    }
    return true;
  }
  bool number_unsigned(number_unsigned_t value) override {
    if (depth_ == top && keys_[top] == "version") version_ = value;
    if (LegEnd* end = end_with_key("slot")) end->slot = std::min<std::size_t>(value, max_heat_map_side - 1);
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
    if (is_in_leg(in_leg)) add_leg();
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

  struct LegEnd {
    std::optional<std::size_t> node;
    std::size_t slot = 0;
  };
  struct ReadLeg {
    LegEnd from;
    LegEnd to;
    bool ok = false;
    std::optional<double> gbps;
  };

  bool is_in_leg(Depth depth) const { return depth_ == depth && keys_[top] == "legs"; }

  LegEnd* end_with_key(std::string_view name) {
    if (!is_in_leg(in_end) || keys_[in_end] != name) return nullptr;
    if (keys_[in_leg] == "from") return &leg_.from;
    return keys_[in_leg] == "to" ? &leg_.to : nullptr;
  }

  void add_leg() {
    const auto& [from, to, ok, gbps] = leg_;
    summary_.all.add(ok, gbps);
    if (from.node && to.node) summary_.by_node.cells[{*from.node, *to.node}].add(ok, gbps);
    summary_.by_slot.cells[{from.slot, to.slot}].add(ok, gbps);
    std::vector<std::string>& slots = summary_.by_slot.labels;
    while (slots.size() <= std::max(from.slot, to.slot))
      slots.push_back("slot " + std::to_string(slots.size()));
  }

  ProofSummary summary_;
  std::unordered_map<std::string, std::size_t> cell_of_node_;
  std::size_t depth_ = 0;
  std::array<std::string, in_end + 1> keys_;  // the latest at each depth
  ReadLeg leg_;
  std::uint64_t version_ = 0;
  bool has_legs_ = false;
};

}  // namespace

void LegTally::add(bool ok, std::optional<double> gbps) {
  ++legs;
  failed += ok ? 0 : 1;
  if (!ok || !gbps) return;
  lowest_gbps = std::min(lowest_gbps.value_or(*gbps), *gbps);
  highest_gbps = std::max(highest_gbps.value_or(*gbps), *gbps);
}

ProofSummary summarize_proof(std::istream& file, const std::vector<std::string>& nodes) {
  LegReader reader(nodes);
  Json::sax_parse(file, &reader);
  return reader.result();
}

}  // namespace presto
