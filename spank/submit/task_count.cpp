#include "spank/submit/task_count.hpp"

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"
#include "spank/host_list.hpp"

namespace presto {
namespace {

[[noreturn]] void refuse_task_count(const std::string& typed, int workers) {
  throw Refusal(make_finding(
      Code::task_count,
      text("{} contradicts --presto-workers={}, which starts that many tasks on each node", typed, workers),
      "Leave the task count out. For a step that is not the workers, such as the coordinator, add "
      "--presto-workers=off."));
}

int typed_task_total(const SlurmOptions& slurm) {
  return slurm.was_typed('n') ? static_cast<int>(parse_integer(slurm.get("ntasks")).value_or(0)) : 0;
}

std::optional<int> fixed_node_count(const SlurmOptions& slurm) {
  if (!slurm.was_typed('N') && slurm.is_set("nodelist")) {
    return static_cast<int>(expand_host_list(slurm.get("nodelist")).size());
  }
  if (!slurm.is_set("nodes")) return 1;
  const std::vector<std::string> range = split(slurm.get("nodes"), '-');
  return !range.empty() && range.front() == range.back() ? std::optional<int>(parse_integer(range.front()))
                                                         : std::nullopt;
}

}  // namespace

void check_task_total(const SlurmOptions& slurm, int workers) {
  const int total = typed_task_total(slurm);
  if (total % workers != 0) refuse_task_count(text("--ntasks={}", total), workers);
  if (total == 0 || !slurm.was_typed('N')) return;
  const std::vector<std::string> range = split(slurm.get("nodes"), '-');
  const std::int64_t fewest = parse_integer(range.at(0)).value_or(0);
  const std::int64_t most = std::max(fewest, parse_integer(range.back()).value_or(0));
  if (total / workers < fewest || total / workers > most) {
    refuse_task_count(text("--ntasks={} with --nodes={}", total, slurm.get("nodes")), workers);
  }
}

void check_tasks_per_node(const SlurmOptions& slurm, int workers) {
  const std::string typed = slurm.get("ntasks-per-node");
  if (!typed.empty() && parse_integer(typed) != workers)
    refuse_task_count("--ntasks-per-node=" + typed, workers);
}

std::string task_count_option(const SlurmOptions& slurm, int workers) {
  // --ntasks-per-node wants a CPU for each task even with --overcommit, under which a total is spread evenly.
  const std::optional<int> nodes = slurm.is_set("overcommit") ? fixed_node_count(slurm) : std::nullopt;
  return nodes ? text("--ntasks={}", *nodes * workers) : text("--ntasks-per-node={}", workers);
}

void leave_task_total_open(SlurmOptions& slurm) {
  if (slurm.is_set("nodes") && !fixed_node_count(slurm) && !slurm.was_typed('n')) slurm.reset("ntasks");
}

std::optional<int> implied_node_count(const SlurmOptions& slurm, int workers) {
  const int total = typed_task_total(slurm);
  if (total == 0 || slurm.was_typed('N') || slurm.any_set({"nodelist", "nodefile"})) return std::nullopt;
  return total / workers;
}

}  // namespace presto
