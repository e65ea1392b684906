#include "spank/submit/whole_nodes.hpp"

#include <cerrno>
#include <cstdlib>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"
#include "spank/slurm_api.hpp"
#include "spank/submit/controller.hpp"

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

int gpus_for_workers(const SlurmOptions& slurm, const Request& request) {
  const std::optional<CandidateNodes> nodes = ask_for_candidate_nodes(slurm);
  if (!nodes) {
    throw Refusal(make_finding(Code::slurm_unreachable,
                               text("cannot learn the nodes' GPUs from slurmctld: {}", slurm_strerror(errno)),
                               "Try again, or name them yourself, as in --exclusive --gres=gpu:8."));
  }
  if (nodes->gpus_of_each == 0 || nodes->gpus_of_each >= request.workers) return nodes->gpus_of_each;
  throw Refusal(make_finding(
      Code::gpus_too_few,
      text("{} workers need a GPU each, and the nodes have {}", request.workers, nodes->gpus_of_each),
      "Start no more workers than GPUs, or CPU workers with --presto-gpus=off."));
}

}  // namespace

bool resources_are_chosen(const SlurmOptions& slurm) {
  return cpus_are_chosen(slurm) || gpus_are_chosen(slurm) ||
         slurm.any_set({"mincpus", "oversubscribe", "overcommit"});
}

void check_workers_fit(const SlurmOptions& slurm, const Request& request) {
  if (request.workers <= workers_that_always_fit || slurm.is_set("overcommit")) return;
  const int most_cpus = ask_for_candidate_nodes(slurm).value_or(CandidateNodes{}).most_cpus;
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
    slurm.set(name, value.empty() ? nullptr : value.c_str());
    added.push_back(text("--{}{}{}", name, value.empty() ? "" : "=", value));
  };
  if (!slurm.is_set("exclusive")) add("exclusive", "");
  if (!slurm.any_set({"mem", "mem-per-cpu", "mem-per-gpu"})) add("mem", "0");
  // A step gets none of the GPUs that its job got only by being exclusive.
  if (const int count = may_add_gpus(slurm, request) ? gpus_for_workers(slurm, request) : 0; count > 0) {
    add("gres", text("gpu:{}", count));
  }
  return added;
}

void export_memory_request(const SlurmOptions& slurm) {
  for (const auto& [option, variable] :
       {std::pair{"mem", "SLURM_MEM_PER_NODE"}, {"mem-per-cpu", "SLURM_MEM_PER_CPU"}}) {
    const std::string amount = slurm.get(option);  // megabytes, or a number and G, T or P
    const std::size_t unit = amount.empty() ? 0 : std::string_view("GTP").find(amount.back()) + 1;
    const std::int64_t number =
        parse_integer(amount.substr(0, amount.size() - (unit > 0 ? 1 : 0))).value_or(0);
    if (number > 0) ::setenv(variable, std::to_string(number << (10 * unit)).c_str(), 1);
  }
}

void widen_step_to_job(SlurmOptions& slurm, const Request& request, const std::string& job_id) {
  // srun's --exclusive implies --exact, which leaves each worker one CPU of the node.
  if (!cpus_are_chosen(slurm)) slurm.reset("exact");
  const auto job = parse_integer(job_id);
  if (!job || !may_add_gpus(slurm, request)) return;
  if (const int count = unrequested_gpus_of_job(static_cast<std::uint32_t>(*job)); count > 0) {
    slurm.set("gres", text("gpu:{}", count).c_str());
  }
}

}  // namespace presto
