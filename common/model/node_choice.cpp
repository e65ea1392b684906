#include "common/model/node_choice.hpp"

#include <algorithm>
#include <limits>

#include "common/base/strings.hpp"

namespace presto {

// Slurm gives & no precedence over |: it works from left to right within each pair of brackets.
bool constraint_admits(std::string_view constraint, std::string_view features, std::int64_t most_nodes) {
  struct Level {
    bool holds = true;
    bool next_is_alternative = false;
    void add(bool term) { holds = next_is_alternative ? holds || term : holds && term; }
  };
  const std::vector<std::string> present = split(features, ',');
  std::vector<Level> levels(1);
  while (!constraint.empty()) {
    const char first = constraint.front();
    const bool is_operator = std::string_view("&,|()[]").find(first) != std::string_view::npos;
    const std::size_t length =
        is_operator ? 1 : std::min(constraint.find_first_of("&,|()[]*", 1), constraint.size());
    if (first == '*') {
      if (parse_integer(constraint.substr(1, length - 1)).value_or(0) < most_nodes) return true;
    } else if (!is_operator) {
      const bool negated = first == '!';
      const std::string_view name = constraint.substr(0, length).substr(negated ? 1 : 0);
      levels.back().add((std::ranges::find(present, name) != present.end()) != negated);
    } else if (first == '(' || first == '[') {
      levels.emplace_back();
    } else if (first != ')' && first != ']') {
      levels.back().next_is_alternative = first == '|';
    } else if (levels.size() > 1) {
      const bool holds = levels.back().holds;
      levels.pop_back();
      levels.back().add(holds);
    }
    constraint.remove_prefix(length);
  }
  return levels.front().holds;
}

// Slurm shows a count without an upper limit as "2-0", and gives that many.
NodeRange parse_node_range(const std::string& range) {
  const std::size_t dash = range.find('-');
  const std::int64_t fewest = parse_integer(range.substr(0, dash)).value_or(1);
  return {fewest, std::max(fewest, parse_integer(range.substr(dash + 1)).value_or(0))};
}

int gpus_to_request(const std::set<int>& counts, int workers) {
  if (counts.empty() || counts.contains(0)) return 0;
  const auto enough = counts.lower_bound(workers);
  return enough != counts.end() ? *enough : *counts.rbegin();
}

std::optional<MemoryCap> memory_to_request(const std::vector<KnownNode>& nodes,
                                           const std::vector<MemoryCap>& caps) {
  if (nodes.empty() || caps.empty()) return std::nullopt;
  // Under MaxMemPerCPU, Slurm answers a --mem by raising the CPUs of each task, often beyond the node's.
  MemoryCap request{.megabytes = std::numeric_limits<std::int64_t>::max(),
                    .per_cpu = std::ranges::any_of(caps, &MemoryCap::per_cpu)};
  for (const KnownNode& node : nodes) {
    const int shares = request.per_cpu ? std::max(node.cpus, 1) : 1;
    request.megabytes = std::min(request.megabytes, node.megabytes / shares);
    for (const MemoryCap& cap : caps)
      request.megabytes = std::min(request.megabytes, cap.per_cpu ? cap.megabytes : cap.megabytes / shares);
  }
  request.megabytes = std::max<std::int64_t>(request.megabytes, 1);  // 0 would mean all
  return request;
}

std::optional<std::int64_t> parse_megabytes(std::string_view amount) {
  const std::size_t unit =
      amount.empty() ? std::string_view::npos : std::string_view("MGTP").find(amount.back());
  if (unit == std::string_view::npos) return parse_integer(amount);
  const auto number = parse_integer(amount.substr(0, amount.size() - 1));
  return number ? std::optional(*number << (10 * unit)) : std::nullopt;
}

int gpus_in_gres(std::string_view gres) {
  std::string without_sockets;
  bool in_brackets = false;
  for (const char c : gres) {
    if (c == '(' || c == ')') in_brackets = c == '(';
    if (!in_brackets && c != ')') without_sockets += c;
  }
  int gpus = 0;
  for (const std::string& entry : split(without_sockets, ',')) {
    const std::vector<std::string> parts = split(entry, ':');
    if (!parts.empty() && parts[0] == "gpu")
      gpus += static_cast<int>(parse_integer(parts.back()).value_or(1));
  }
  return gpus;
}

}  // namespace presto
