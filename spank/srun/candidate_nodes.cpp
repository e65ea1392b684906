#include "spank/srun/candidate_nodes.hpp"

#include <algorithm>
#include <span>

#include "common/base/strings.hpp"
#include "common/model/node_choice.hpp"
#include "spank/slurm_api.hpp"
#include "spank/srun/cluster_layout.hpp"
#include "spank/srun/host_list.hpp"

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

std::int64_t most_nodes(const SlurmOptions& slurm) {
  return parse_node_range(slurm.in_effect("nodes")).most;
}

// --nodelist names nodes that a job or step must have. Slurm adds others if it is to have more.
bool lists_all_nodes(const SlurmOptions& slurm) {
  return std::ssize(host_set(slurm.in_effect("nodelist"))) >= most_nodes(slurm);
}

bool is_admitted(const SlurmOptions& slurm, const KnownNode& node) {
  return constraint_admits(slurm.get("constraint"), node.features, most_nodes(slurm));
}

std::vector<std::string> candidate_names(const SlurmOptions& slurm) {
  if (slurm.is_set("clusters")) return {};
  std::string list = lists_all_nodes(slurm) ? slurm.in_effect("nodelist") : "";
  if (list.empty() && slurm.is_set("reservation")) list = nodes_of_reservation(slurm.get("reservation"));
  if (list.empty()) {
    for (const SlurmPartition& partition : chosen_partitions(slurm)) list += partition.nodes + ',';
  }
  std::vector<std::string> names = expand_host_list(list);
  const std::set<std::string> excluded = host_set(slurm.get("exclude"));
  std::erase_if(names, [&](const std::string& name) { return excluded.contains(name); });
  return names;
}

// Those of a job's nodes that the options of its step rule out.
std::set<std::string> nodes_ruled_out(const SlurmOptions& slurm, const std::vector<std::string>& of_job) {
  std::set<std::string> out = host_set(slurm.get("exclude"));
  if (lists_all_nodes(slurm)) {
    const std::set<std::string> listed = host_set(slurm.in_effect("nodelist"));
    std::ranges::copy_if(of_job, std::inserter(out, out.end()),
                         [&](const std::string& name) { return !listed.contains(name); });
  }
  for (const KnownNode& node :
       slurm.is_set("constraint") ? cluster_nodes(of_job) : std::vector<KnownNode>{}) {
    if (!is_admitted(slurm, node)) out.insert(node.name);
  }
  return out;
}

}  // namespace

std::vector<KnownNode> candidate_nodes(const SlurmOptions& slurm) {
  const std::vector<std::string> names = candidate_names(slurm);
  if (names.empty()) return {};
  std::vector<KnownNode> nodes = cluster_nodes(names);
  const std::int64_t megabytes = parse_megabytes(slurm.get("mem")).value_or(0);
  const std::vector<KnownNode> listed = cluster_nodes(expand_host_list(slurm.in_effect("nodelist")));
  const bool lists_gpu_nodes = !listed.empty() && std::ranges::count(listed, 0, &KnownNode::gpus) == 0;
  std::erase_if(nodes, [&](const KnownNode& node) {
    return node.megabytes < megabytes || !is_admitted(slurm, node) || (lists_gpu_nodes && node.gpus == 0);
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
    const std::set<std::string> ruled_out = nodes_ruled_out(slurm, nodes);
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (ruled_out.contains(nodes[i])) continue;
      counts.insert(i < job.gres_detail_cnt ? gpus_in_gres(or_empty(job.gres_detail_str[i])) : 0);
    }
  }
  return counts;
}

}  // namespace presto
