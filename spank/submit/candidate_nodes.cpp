#include "spank/submit/candidate_nodes.hpp"

#include <algorithm>
#include <span>

#include "common/base/strings.hpp"
#include "common/model/gres.hpp"
#include "spank/host_list.hpp"
#include "spank/slurm_api.hpp"
#include "spank/submit/cluster_layout.hpp"

namespace presto {
namespace {

std::set<std::string> host_set(const std::string& list) {
  const std::vector<std::string> names = expand_host_list(list);
  return {names.begin(), names.end()};
}

std::vector<SlurmPartition> chosen_partitions(const SlurmOptions& slurm) {
  if (slurm.is_set("clusters")) return {};  // they are another slurmctld's
  const std::vector<std::string> named = split(slurm.get("partition"), ',');
  std::vector<SlurmPartition> chosen = cluster_partitions();
  std::erase_if(chosen, [&](const SlurmPartition& partition) {
    return named.empty() ? !partition.is_default : std::ranges::find(named, partition.name) == named.end();
  });
  return chosen;
}

std::vector<std::string> candidate_names(const SlurmOptions& slurm) {
  if (slurm.is_set("clusters")) return {};
  std::string list = slurm.in_effect("nodelist");
  if (list.empty() && slurm.is_set("reservation")) list = nodes_of_reservation(slurm.get("reservation"));
  if (list.empty()) {
    for (const SlurmPartition& partition : chosen_partitions(slurm)) list += partition.nodes + ',';
  }
  std::vector<std::string> names = expand_host_list(list);
  const std::set<std::string> excluded = host_set(slurm.get("exclude"));
  std::erase_if(names, [&](const std::string& name) { return excluded.contains(name); });
  return names;
}

}  // namespace

std::vector<KnownNode> candidate_nodes(const SlurmOptions& slurm) {
  const std::vector<std::string> names = candidate_names(slurm);
  if (names.empty()) return {};
  std::vector<KnownNode> nodes = cluster_nodes(names);
  const std::string constraint = slurm.get("constraint");
  const std::int64_t megabytes = parse_megabytes(slurm.get("mem")).value_or(0);
  std::erase_if(nodes, [&](const KnownNode& node) {
    return node.megabytes < megabytes || !constraint_admits(constraint, node.features);
  });
  return nodes;
}

std::vector<MemoryCap> memory_caps(const SlurmOptions& slurm) {
  std::vector<MemoryCap> caps;
  for (const SlurmPartition& partition : chosen_partitions(slurm)) {
    if (partition.cap.megabytes > 0) caps.push_back(partition.cap);
  }
  return caps;
}

std::set<int> unrequested_gpus_of_job(const SlurmOptions& slurm, std::uint32_t job_id) {
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(26, 5, 0)
  slurm_step_id_t id = SLURM_STEP_ID_INITIALIZER;
  id.job_id = job_id;
#else
  const std::uint32_t id = job_id;
#endif
  job_info_msg_t* answer = nullptr;
  if (slurm_load_job(&answer, id, SHOW_DETAIL) != SLURM_SUCCESS)
    return {};  // srun is about to fail on it too
  const SlurmAnswer<job_info_msg_t> owner(answer, slurm_free_job_info_msg);
  const std::set<std::string> named = host_set(slurm.in_effect("nodelist"));
  const std::set<std::string> excluded = host_set(slurm.get("exclude"));
  const auto component = parse_integer(slurm.get("het-group"));
  std::set<int> counts;
  for (const job_info_t& job : std::span(answer->job_array, answer->record_count)) {
    // The answer also has the other tasks of an array, and all components of a heterogeneous job.
    if (component && job.het_job_id != 0 ? job.het_job_offset != *component : job.job_id != job_id) continue;
    for (const char* request :
         {job.tres_per_job, job.tres_per_node, job.tres_per_socket, job.tres_per_task}) {
      if (or_empty(request).find("gpu") != std::string::npos) return {};
    }
    const std::vector<std::string> nodes = expand_host_list(or_empty(job.nodes));
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (excluded.contains(nodes[i]) || (!named.empty() && !named.contains(nodes[i]))) continue;
      counts.insert(i < job.gres_detail_cnt ? gpus_in_gres(or_empty(job.gres_detail_str[i])) : 0);
    }
  }
  return counts;
}

}  // namespace presto
