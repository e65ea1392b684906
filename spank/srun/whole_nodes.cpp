#include "spank/srun/whole_nodes.hpp"

#include <cstdlib>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"
#include "common/system/messages_to_user.hpp"
#include "spank/srun/candidate_nodes.hpp"
#include "spank/srun/cluster_layout.hpp"

namespace presto {
namespace {

// Nodes have at least this many CPUs, so the usual launch need not ask.
constexpr int workers_that_always_fit = 8;

bool cpus_are_chosen(const SlurmOptions& slurm) {
  return slurm.any_set({"cpus-per-task", "cpus-per-gpu", "exact", "tres-per-task"});
}

bool gpus_are_chosen(const SlurmOptions& slurm) {
  return slurm.any_set({"gpus", "gpus-per-node", "gpus-per-socket", "gpus-per-task", "ntasks-per-gpu"}) ||
         slurm.get("gres").find("gpu") != std::string::npos;
}

bool may_add_gpus(const SlurmOptions& slurm, const Request& request) {
  return request.gpus && !gpus_are_chosen(slurm) && !slurm.any_set({"gres", "tres-per-task"}) &&
         cluster_may_have_gpus();
}

std::set<int> gpu_counts_of(const std::vector<KnownNode>& nodes) {
  std::set<int> counts;
  for (const KnownNode& node : nodes) counts.insert(node.gpus);
  return counts;
}

int gpus_for_workers(const std::set<int>& counts, int workers) {
  const int gpus = gpus_to_request(counts, workers);
  if (gpus == 0 || gpus >= workers) return gpus;
  throw Refusal(make_finding(Code::gpus_too_few,
                             text("{} workers need a GPU each, and the nodes have {}", workers, gpus),
                             "Start no more workers than GPUs, or CPU workers with --presto-gpus=off."));
}

// Under a cap --mem=0 is refused or stays pending, so the amount is named. `gpus` is what each node must
// have.
std::optional<MemoryCap> memory_for_workers(const SlurmOptions& slurm, int gpus) {
  const std::vector<MemoryCap> caps = memory_caps(slurm);
  if (caps.empty()) return MemoryCap{};
  std::vector<KnownNode> nodes = candidate_nodes(slurm);
  std::erase_if(nodes, [&](const KnownNode& node) { return node.gpus < gpus; });
  const std::optional<MemoryCap> memory = memory_to_request(nodes, caps);
  if (!memory) {
    print_findings(
        {make_finding(Code::memory_not_requested,
                      "a job's memory is capped here, and Slurm does not tell how much the nodes have",
                      "The job gets the partition's default. Ask for more with --mem or --mem-per-cpu.")});
  }
  return memory;
}

}  // namespace

bool resources_are_chosen(const SlurmOptions& slurm) {
  return cpus_are_chosen(slurm) || gpus_are_chosen(slurm) ||
         slurm.any_set({"mincpus", "oversubscribe", "overcommit"});
}

void check_workers_fit(const SlurmOptions& slurm, const Request& request) {
  if (request.workers <= workers_that_always_fit || slurm.is_set("overcommit")) return;
  int most_cpus = 0;
  for (const KnownNode& node : candidate_nodes(slurm)) most_cpus = std::max(most_cpus, node.cpus);
  if (most_cpus == 0 || request.workers <= most_cpus) return;
  throw Refusal(make_finding(
      Code::workers_too_many,
      text("--presto-workers={} needs a CPU for each, and the largest node has {}", request.workers,
           most_cpus),
      "Start fewer workers, or choose a partition with larger nodes. With --overcommit they share CPUs."));
}

std::vector<std::string> ask_for_whole_nodes(SlurmOptions& slurm, const Request& request) {
  std::vector<std::string> added;
  const auto add = [&](const char* name, const std::string& value) {
    slurm.set(name, value);
    added.push_back(text("--{}{}{}", name, value.empty() ? "" : "=", value));
  };
  if (!slurm.is_set("exclusive")) add("exclusive", "");
  // A step gets none of the GPUs that its job got only by being exclusive.
  const int gpus = may_add_gpus(slurm, request)
                       ? gpus_for_workers(gpu_counts_of(candidate_nodes(slurm)), request.workers)
                       : 0;
  const bool memory_is_chosen = slurm.any_set({"mem", "mem-per-cpu", "mem-per-gpu"});
  if (const auto memory = memory_is_chosen ? std::nullopt : memory_for_workers(slurm, gpus))
    add(memory->per_cpu ? "mem-per-cpu" : "mem", std::to_string(memory->megabytes));
  if (gpus > 0) add("gres", text("gpu:{}", gpus));
  return added;
}

bool widen_step_to_job(SlurmOptions& slurm, const Request& request) {
  // srun's --exclusive implies --exact, which leaves each worker one CPU of the node.
  if (!cpus_are_chosen(slurm)) slurm.reset("exact");
  if (!may_add_gpus(slurm, request)) return false;
  if (!slurm.is_set("jobid")) return true;
  const auto job = static_cast<std::uint32_t>(parse_integer(slurm.get("jobid")).value_or(0));
  const std::set<int> counts = unrequested_gpus_of_job(slurm, job);
  const int gpus = gpus_for_workers(counts, request.workers);
  if (gpus > 0) slurm.set("gres", text("gpu:{}", gpus));
  return gpus == 0 && counts.size() > 1;
}

void warn_of_unrequested_gpus(const SlurmOptions& slurm, std::uint32_t job_id) {
  const std::set<int> counts = unrequested_gpus_of_job(slurm, job_id);
  if (counts.empty() || *counts.rbegin() == 0) return;
  print_findings({make_finding(
      Code::gpus_not_requested,
      text("the job holds {} on a node, and the step asked for none, so its workers run on CPUs",
           counted(*counts.rbegin(), "GPU")),
      text("For GPU workers give --exclusive --gres=gpu:{}, or choose nodes that all have GPUs with "
           "--partition, --constraint or --exclude. For CPU workers give --presto-gpus=off.",
           *counts.rbegin()))});
}

}  // namespace presto
