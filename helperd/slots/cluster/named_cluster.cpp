#include "helperd/slots/cluster/named_cluster.hpp"

#include <filesystem>
#include <map>
#include <set>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/files.hpp"
#include "helperd/client/step_liveness.hpp"
#include "helperd/slots/cluster/allocation.hpp"
#include "helperd/slots/cluster/server_steps.hpp"
#include "helperd/start/start_contract.hpp"

namespace presto {
namespace {

constexpr std::size_t max_srun_environment_bytes = std::size_t{8} << 20U;

// By run folder. Their sruns' variables tell what cluster.json did.
std::map<std::string, ClusterRecord> clusters_without_folder(const std::string& job) {
  std::map<std::string, ClusterRecord> clusters;
  for (const JobStep& step : steps_of_clusters(job)) {
    std::vector<std::string> entries =
        split(read_file(text("/proc/{}/environ", step.srun), max_srun_environment_bytes).value_or(""), '\0');
    const Environment variables = parse_environment(c_strings(entries).data());
    const std::string folder = value_of(variables, run_folder_variable);
    const auto grace = parse_integer(value_of(variables, cluster_grace_variable));
    if (!grace || job_name_for_slurm(variables) != job || holds_cluster_file(folder)) continue;
    const ClusterRecord first{.folder = folder,
                              .state = "up",
                              .job = job,
                              .host = own_host_name(),
                              .grace_seconds = static_cast<int>(*grace)};
    ClusterRecord& record = clusters.try_emplace(folder, first).first->second;
    SrunProcess& srun =
        step.name == "workers" ? record.workers : (step.name == "gate" ? record.gate : record.coordinator);
    srun = SrunProcess{step.srun, start_time_of(step.srun), step.id};
  }
  return clusters;
}

// For a fix. Empty if the job runs no cluster.
std::string way_by_scancel(const std::string& job) {
  std::vector<std::string> names;
  for (const JobStep& step : steps_of_clusters(job)) names.push_back(text("{}.{}", job, step.id));
  if (names.empty()) return "";
  return text(" If that folder is gone, scancel --signal=TERM {} stops the job's servers.", join(names, " "));
}

}  // namespace

ClusterRecord named_cluster(const Invocation& invocation, const Environment& environment) {
  if (invocation.has("dir")) return read_cluster_file(wanted_run_folder(invocation.values, environment));
  const std::string job = job_name_for_slurm(environment);
  if (const std::string folder = value_of(environment, run_folder_variable); !folder.empty()) {
    if (job.empty()) return read_cluster_file(folder);
    // A job also inherits that variable from a shell in which another job's cluster is up.
    if (holds_cluster_file(folder)) {
      if (ClusterRecord record = last_successor(read_cluster_file(folder));
          record.job == job && record.state != "down")
        return record;
    }
  }
  if (job.empty())
    refuse_usage("outside a job, nothing tells which cluster is meant", "Give its run folder with --dir.");
  ClusterRecord latest = latest_cluster(wanted_run_folder(job_options(environment), environment));
  if (latest.state == "down" && !steps_of_clusters(job).empty()) {
    throw Refusal(make_finding(Code::cluster_unknown,
                               text("the cluster in {} is down, and job {} runs another", latest.folder, job),
                               "Give that one's run folder with --dir."));
  }
  return latest;
}

ClusterRecord last_successor(ClusterRecord record) {
  // A folder that was removed may have been taken again by a later restart.
  for (std::set<std::string> seen;
       holds_cluster_file(record.successor) && seen.insert(record.successor).second;) {
    ClusterRecord next = read_cluster_file(record.successor);
    if (next.job == record.job) record = std::move(next);
  }
  return record;
}

ClusterRecord cluster_to_stop(const Invocation& invocation, const Environment& environment) {
  const std::string job = job_name_for_slurm(environment);
  if (job.empty()) return named_cluster(invocation, environment);
  const std::string named = invocation.has("dir") ? wanted_run_folder(invocation.values, environment)
                                                  : value_of(environment, run_folder_variable);
  const std::map<std::string, ClusterRecord> homeless = clusters_without_folder(job);
  std::error_code ignored;
  const auto same =
      homeless.find(std::filesystem::weakly_canonical(std::filesystem::absolute(named, ignored), ignored));
  if (same != homeless.end()) return same->second;
  try {
    return named_cluster(invocation, environment);
  } catch (const Refusal& refusal) {
    if (refusal.finding().code != Code::cluster_unknown) throw;
    if (!invocation.has("dir") && !homeless.empty()) return homeless.begin()->second;
    Finding fault = refusal.finding();
    fault.fix += way_by_scancel(job);
    throw Refusal(fault);
  }
}

}  // namespace presto
