#include "common/step/shape_comparison.hpp"

#include <set>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/step/node_groups.hpp"

namespace presto {
namespace {

// The least amount of each class of amounts that count as equal.
std::set<std::uint64_t> memory_classes(const std::vector<const NodeReport*>& reports) {
  std::set<std::uint64_t> amounts;
  for (const NodeReport* report : reports) amounts.insert(report->shape.memory_bytes);
  std::set<std::uint64_t> classes;
  for (const std::uint64_t amount : amounts) {
    if (classes.empty() || amount - *classes.rbegin() > amount / 100 * memory_tolerance_percent) {
      classes.insert(amount);
    }
  }
  return classes;
}

// The properties in which `shape` differs from `other`: "2 cores and 1 GPU".
std::string describe_difference(const NodeShape& shape, const NodeShape& other, Fabric fabric) {
  std::vector<std::string> parts;
  const auto add = [&](int NodeShape::*count, std::string_view noun) {
    if (shape.*count != other.*count) parts.push_back(counted(static_cast<std::size_t>(shape.*count), noun));
  };
  add(&NodeShape::workers, "worker");
  add(&NodeShape::numa_nodes, "NUMA node");
  add(&NodeShape::cores, "core");
  if (shape.memory_bytes != other.memory_bytes) {
    parts.push_back(text("{:.1f} GB of memory", static_cast<double>(shape.memory_bytes) / (1U << 30U)));
  }
  add(&NodeShape::gpus, "GPU");
  add(&NodeShape::rails, fabric == Fabric::efa ? "EFA device" : "rail");
  const std::string last = parts.back();
  parts.pop_back();
  return parts.empty() ? last : join(parts, ", ") + " and " + last;
}

Finding odd_shape_finding(std::string message, const NodeShape& odd, const NodeShape& usual, Fabric fabric) {
  constexpr const char* how_to_go_on =
      "Or leave these nodes out with --exclude, or accept them with --presto-allow-mixed.";
  NodeShape but_for_rails = odd;
  but_for_rails.rails = usual.rails;
  if (but_for_rails != usual || odd.rails > usual.rails || !is_rdma(fabric)) {
    return make_finding(Code::nodes_differ, std::move(message),
                        text("Presto splits work evenly, so the smallest worker sets the pace. Ask for equal "
                             "resources on each node. {}",
                             how_to_go_on));
  }
  const std::string mending = fabric == Fabric::efa ? how_to_attach_efas(IdSet::range(0, usual.rails - 1))
                                                    : "See which port is down with presto-slots check there.";
  return make_finding(Code::rails_missing, std::move(message), text("{} {}", mending, how_to_go_on));
}

}  // namespace

Findings compare_shapes(const std::vector<const NodeReport*>& reports) {
  const std::set<std::uint64_t> classes = memory_classes(reports);
  const auto groups = group_nodes(reports, [&](const NodeReport& report) {
    NodeShape shape = report.shape;
    shape.memory_bytes = *std::prev(classes.upper_bound(shape.memory_bytes));
    return shape;
  });
  Findings findings;
  for (std::size_t i = 1; i < groups.size(); ++i) {
    const NodeShape& odd = groups[i].key;
    const NodeShape& usual = groups[0].key;
    const Fabric fabric = reports[0]->fabric;
    findings += odd_shape_finding(
        text("{}, where {} {}", describe_difference(odd, usual, fabric),
             others_have(groups[0].nodes, groups.size() == 2), describe_difference(usual, odd, fabric)),
        odd, usual, fabric);
    findings.back().nodes = groups[i].nodes;
  }
  return findings;
}

}  // namespace presto
