#include "helperd/slots/cluster/node_pool.hpp"

#include <algorithm>
#include <set>

#include "common/base/format.hpp"
#include "common/base/host_range.hpp"
#include "common/base/strings.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/slots/cluster/allocation.hpp"

namespace presto {

NodePool::NodePool(const Invocation& invocation, const Environment& environment, const NodeNames& preferred) {
  constexpr int most_nodes = 1000000;
  const std::optional<int> nodes = invocation.integer("nodes", 1, most_nodes);
  const std::optional<int> min_nodes = invocation.integer("min-nodes", 1, most_nodes);
  if (nodes && min_nodes > nodes) refuse_usage("--min-nodes is more than --nodes", "Give at most as many.");
  const NodeNames of_job = nodes_of_job(environment);
  unwanted_ = excluded_nodes(invocation.get("exclude"), of_job);
  usable_ = nodes_without(of_job, unwanted_);
  may_shrink_ = nodes || min_nodes;
  is_whole_job_ = !may_shrink_ && unwanted_.empty();
  most_ = nodes ? static_cast<std::size_t>(*nodes) : usable_.size();
  least_ = min_nodes ? static_cast<std::size_t>(*min_nodes) : std::max<std::size_t>(most_, 1);

  const std::set<std::string> first(preferred.begin(), preferred.end());
  const std::string own = value_of(environment, "SLURMD_NODENAME");
  std::ranges::stable_sort(
      usable_, {}, [&](const std::string& node) { return std::pair(!first.contains(node), node != own); });
  if (may_shrink_) leave_out(find_lost_nodes(usable_, environment));
  if (usable_.size() < least_) throw Refusal(too_few(usable_.size()));
}

NodeNames NodePool::chosen() const {
  return {usable_.begin(), usable_.begin() + static_cast<std::ptrdiff_t>(std::min(most_, usable_.size()))};
}

bool NodePool::can_leave_out(const Findings& errors) const {
  return nodes_without(usable_, nodes_named_by(errors)).size() >= least_;
}

void NodePool::leave_out(const Findings& errors) {
  usable_ = nodes_without(usable_, nodes_named_by(errors));
  print_findings(as_left_out(errors));
  warnings_ += as_left_out(errors);
}

Findings NodePool::way_on(const Findings& errors) const {
  const NodeNames blamed = nodes_named_by(errors);
  const std::size_t left = nodes_without(usable_, blamed).size();
  NodeNames without = nodes_named_by(warnings_);
  for (const NodeNames* more : {&unwanted_, &blamed})
    without.insert(without.end(), more->begin(), more->end());
  Findings findings;
  if (may_shrink_) findings += too_few(left);
  return findings += way_past_nodes(blamed, left, "presto-slots cluster, or the template,",
                                    text("--min-nodes={} --exclude={}", left, host_range(without)));
}

Finding NodePool::too_few(std::size_t left) const {
  return make_finding(
      Code::nodes_too_few,
      text("the cluster needs {}, and the job has {} that it can use", counted(least_, "node"), left),
      "Ask for fewer with --nodes or --min-nodes, or give the job spare nodes.");
}

Findings as_left_out(const Findings& errors) {
  Findings warnings;
  for (const Finding& error : errors) {
    warnings += make_finding(Code::node_left_out,
                             text("left out for {}: {}", code_name(error), error.message), error.fix);
    warnings.back().nodes = error.nodes;
  }
  return warnings;
}

}  // namespace presto
