#include "helperd/slots/cluster/bad_node_search.hpp"

#include <algorithm>
#include <utility>

#include "common/base/format.hpp"
#include "common/run_folder/run_folder.hpp"
#include "helperd/slots/cluster/coordinator_config.hpp"
#include "helperd/slots/cluster/step_tries.hpp"

namespace presto {

// Where all nodes that were tried share a fault, only a step with the others tells whether it is theirs.
Findings BadNodeSearch::find(Findings& faults, bool logs_explain_faults) {
  const NodePool& pool = settings_.pool;
  const NodeNames tried = pool.chosen();
  // A comparison blames the minority, which among a few nodes may be the sound ones.
  const bool wants_more_nodes =
      pool.usable().size() > tried.size() && std::ranges::any_of(faults, [](const Finding& fault) {
        return fault.code == Code::fabrics_differ || fault.code == Code::nodes_differ ||
               fault.code == Code::rails_missing || fault.code == Code::nvlink_domains_differ;
      });
  Findings of_tried = errors_of_some_nodes(faults, tried);
  if (!of_tried.empty() && !wants_more_nodes) return of_tried;
  const bool gate_is_cut_off = faults.front().code == Code::gate_unreachable;
  const bool may_be_theirs =
      gate_is_cut_off ? pool.usable().size() > 1
                      : !logs_explain_faults && !errors_of_some_nodes(faults, pool.usable()).empty();
  if (!may_be_theirs) return {};
  if (faults.front().code == Code::node_silent) return faults;  // that needs no comparison

  const std::string folder =
      make_run_folder(record_.path(text("{}/trial-of-{}-nodes", earlier_folder_name, pool.usable().size())));
  set_try_aside(folder);
  const StepCommand trial =
      trial_step(settings_, folder, CoordinatorConfig(settings_, record_.folder), environment_);
  Findings errors =
      errors_of_some_nodes(try_step(trial, folder, Deadline(settings_.start_timeout)), pool.usable());
  if (nodes_without(tried, nodes_named_by(errors)) != tried) return faults = errors;
  if (!of_tried.empty()) return of_tried;
  // Without a fabric nothing is proven. If a second gate is cut off too, the fault lies with this host.
  if (!gate_is_cut_off || !pool.may_shrink() || std::exchange(has_moved_gate_, true)) return {};
  faults.front().nodes = {settings_.node.name};
  return faults;
}

}  // namespace presto
