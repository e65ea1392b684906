#include "spank/srun/task_count.hpp"

#include <map>
#include <optional>
#include <utility>

#include "common/base/environment.hpp"
#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"
#include "common/model/multi_prog.hpp"
#include "common/model/node_choice.hpp"
#include "common/system/files.hpp"
#include "spank/srun/host_list.hpp"

namespace presto {
namespace {

// By option. Never freed, and not made for a step without our options.
std::map<std::string, std::string>& inherited_counts() {
  static auto* counts = new std::map<std::string, std::string>;
  return *counts;
}

[[noreturn]] void refuse_task_count(const std::string& typed, int workers) {
  throw Refusal(make_finding(
      Code::task_count,
      text("{} contradicts --presto-workers={}, which starts that many tasks on each node", typed, workers),
      "Leave the task count out. For a step that is not the workers, such as the coordinator, add "
      "--presto-workers=off."));
}

// How often the node list names each node.
std::map<std::string, int> listed_nodes(const SlurmOptions& slurm) {
  std::map<std::string, int> counts;
  for (const std::string& name : expand_host_list(slurm.in_effect("nodelist"))) ++counts[name];
  return counts;
}

void check_task_options(const SlurmOptions& slurm, int workers) {
  if (slurm.is_set("ntasks-per-gpu")) refuse_task_count("--ntasks-per-gpu", workers);
  const std::string typed = slurm.get("ntasks-per-node");
  if (!typed.empty() && parse_integer(typed) != workers)
    refuse_task_count("--ntasks-per-node=" + typed, workers);
}

// Under --distribution=arbitrary or SLURM_HOSTFILE the node list has an entry for each task.
bool lays_out_each_task(const SlurmOptions& slurm, int workers) {
  if (!slurm.in_effect("distribution").starts_with("arbitrary")) return false;
  for (const auto& [node, tasks] : listed_nodes(slurm)) {
    if (tasks != workers)
      refuse_task_count(text("a host list with {} on {}", counted(tasks, "task"), node), workers);
  }
  return true;
}

// By --distribution, into which srun has also put a site's CR_Pack_Nodes.
bool packs_tasks(const SlurmOptions& slurm) {
  const std::string distribution = slurm.in_effect("distribution");
  return distribution.find("pack") != std::string::npos && distribution.find("nopack") == std::string::npos;
}

// A file that ends with "*" suits any number of tasks.
bool has_open_multi_prog_file(const SlurmOptions& slurm) {
  if (!slurm.is_set("multi-prog")) return false;
  constexpr std::size_t max_file_bytes = std::size_t{1} << 20U;  // far more than srun takes
  const std::vector<std::string> operands = slurm.command_line().operands;
  return !operands.empty() && covers_every_rank(read_file(operands.front(), max_file_bytes).value_or(""));
}

struct TaskTotal {
  std::int64_t tasks = 0;
  std::string source;  // for messages
};

std::optional<TaskTotal> chosen_task_total(const SlurmOptions& slurm) {
  const std::int64_t tasks = parse_integer(slurm.in_effect("ntasks")).value_or(0);
  if (slurm.was_typed("ntasks")) return TaskTotal{tasks, text("--ntasks={}", tasks)};
  // srun has counted the ranks in the file.
  if (slurm.is_set("multi-prog") && !has_open_multi_prog_file(slurm))
    return TaskTotal{tasks, text("a --multi-prog file with {} tasks", tasks)};
  return std::nullopt;
}

// srun has cut the typed nodes down to the ranks that the file numbers.
void restore_typed_nodes(SlurmOptions& slurm) {
  const CommandLine line = slurm.command_line();
  const std::string list = value_of(line.options, "nodelist");
  const bool names_nodes = !list.empty() && list.find('/') == std::string::npos;  // and not a file
  if (names_nodes) slurm.set("nodelist", list);
  if (line.options.contains("nodes")) {
    slurm.set("nodes", line.options.at("nodes"));
  } else if (names_nodes) {
    const std::string of_job = value_of(inherited_counts(), "nodes");
    slurm.set("nodes", of_job.empty() ? std::to_string(listed_nodes(slurm).size()) : of_job);
  }
}

// Where nothing else tells the number of nodes, it is the fewest that run the tasks asked for: those of
// SLURM_NTASKS outside a job, or the ranks that a --multi-prog file numbers before its "*".
void fix_nodes_for_least_tasks(SlurmOptions& slurm, std::int64_t numbered_ranks, int workers) {
  if (slurm.any_set({"nodes", "jobid"}) || !listed_nodes(slurm).empty()) return;
  const std::int64_t of_variable = parse_integer(value_of(inherited_counts(), "ntasks")).value_or(0);
  const std::int64_t tasks = std::max(numbered_ranks, of_variable % workers == 0 ? of_variable : 0);
  if (tasks > workers) slurm.set("nodes", std::to_string((tasks + workers - 1) / workers));
}

// Left with a range, Slurm would spread the tasks over as many nodes as it can.
void fix_nodes_for_total(SlurmOptions& slurm, const TaskTotal& total, int workers) {
  if (total.tasks % workers != 0) refuse_task_count(total.source, workers);
  const std::int64_t nodes = total.tasks / workers;
  if (slurm.is_set("nodes")) {
    const NodeRange range = parse_node_range(slurm.get("nodes"));
    if (nodes < range.fewest || nodes > range.most)
      refuse_task_count(text("{} with --nodes={}", total.source, slurm.get("nodes")), workers);
  } else if (const std::size_t listed = listed_nodes(slurm).size();
             nodes < static_cast<std::int64_t>(listed)) {
    refuse_task_count(text("{} with a list of {}", total.source, counted(listed, "node")), workers);
  } else if (inherited_counts().contains("nodes")) {
    const std::int64_t allocated = parse_node_range(inherited_counts().at("nodes")).most;
    if (nodes > allocated)
      refuse_task_count(text("{} in a job of {}", total.source, counted(allocated, "node")), workers);
  }
  slurm.set("nodes", std::to_string(nodes));
}

// Nothing where only Slurm's answer will tell.
std::optional<std::int64_t> fixed_node_count(const SlurmOptions& slurm) {
  const bool takes_all_of_job =
      slurm.is_set("jobid") && !slurm.is_set("nodes") && listed_nodes(slurm).empty();
  const NodeRange range = parse_node_range(slurm.in_effect("nodes"));
  return takes_all_of_job || range.fewest != range.most ? std::nullopt : std::optional(range.fewest);
}

}  // namespace

void put_inherited_counts_aside(SlurmOptions& slurm) {
  for (const char* name : {"nodes", "ntasks", "ntasks-per-node"}) {
    if (!slurm.is_set(name) || slurm.was_typed(name)) continue;
    inherited_counts()[name] = slurm.get(name);
    slurm.reset(name);
  }
}

// Slurm still has them down as coming from a variable.
void put_inherited_counts_back(SlurmOptions& slurm) {
  for (const auto& [name, value] : std::exchange(inherited_counts(), {})) {
    if (!slurm.is_set(name.c_str())) slurm.set(name.c_str(), value);
  }
}

std::string set_tasks_of_step(SlurmOptions& slurm, int workers) {
  check_task_options(slurm, workers);
  if (lays_out_each_task(slurm, workers)) {
    if (listed_nodes(slurm).empty()) put_inherited_counts_back(slurm);  // the list is the allocation's
    return "--distribution=arbitrary";
  }
  const std::optional<TaskTotal> total = chosen_task_total(slurm);
  if (total) fix_nodes_for_total(slurm, *total, workers);
  const bool has_open_file = !total && has_open_multi_prog_file(slurm);
  const std::int64_t numbered_ranks =
      has_open_file ? parse_integer(slurm.in_effect("ntasks")).value_or(0) : 0;
  if (has_open_file) restore_typed_nodes(slurm);
  // As without us, --nodelist names nodes that the step must have, and cuts the job's count down only where
  // tasks are packed.
  if (!slurm.is_set("nodes") && inherited_counts().contains("nodes")) {
    const std::size_t listed = packs_tasks(slurm) ? listed_nodes(slurm).size() : 0;
    slurm.set("nodes", listed > 0 ? std::to_string(listed) : inherited_counts().at("nodes"));
  }
  fix_nodes_for_least_tasks(slurm, numbered_ranks, workers);

  const std::optional<std::int64_t> nodes = fixed_node_count(slurm);
  if (nodes && *nodes * workers < numbered_ranks)
    refuse_task_count(
        text("a --multi-prog file that numbers {} tasks, on {},", numbered_ranks, counted(*nodes, "node")),
        workers);
  if (nodes) {
    slurm.set("ntasks", std::to_string(*nodes * workers));
  } else {
    slurm.reset("ntasks");
  }
  // --ntasks-per-node wants a CPU for each task even with --overcommit, under which a total is spread evenly.
  if (nodes && slurm.is_set("overcommit")) return text("--ntasks={}", *nodes * workers);
  slurm.set("ntasks-per-node", std::to_string(workers));
  return text("--ntasks-per-node={}", workers);
}

void set_tasks_of_allocation(SlurmOptions& slurm, int workers, bool has_whole_nodes) {
  check_task_options(slurm, workers);
  if (lays_out_each_task(slurm, workers)) return;
  const std::optional<TaskTotal> total = chosen_task_total(slurm);
  if (total) fix_nodes_for_total(slurm, *total, workers);
  const std::optional<std::int64_t> nodes = fixed_node_count(slurm);
  if (!slurm.is_set("overcommit") && (total || !has_whole_nodes || !nodes))
    slurm.set("ntasks-per-node", std::to_string(workers));
  // slurmctld multiplies these by the total, which sbatch has worked out before it knew of the workers. With
  // --gpus, Slurm takes the total from that.
  if (nodes && slurm.any_set({"gpus-per-task", "tres-per-task"}) && !slurm.is_set("gpus"))
    slurm.set("ntasks", std::to_string(*nodes * workers));
}

}  // namespace presto
