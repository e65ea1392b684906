#include "spank/srun/cluster_layout.hpp"

#include <cerrno>
#include <map>
#include <span>

#include "common/base/environment.hpp"
#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"
#include "common/model/node_choice.hpp"
#include "common/system/slurm_conf.hpp"
#include "spank/slurm_api.hpp"
#include "spank/srun/host_list.hpp"

namespace presto {
namespace {

using NodesByName = std::map<std::string, KnownNode>;

// Asking all the same would put a "security violation" into slurmctld's log.
bool is_private(unsigned kind) {
  return loaded_config() != nullptr && (loaded_config()->private_data & kind) != 0;
}

// `fault` is why slurmctld did not tell, or 0 if it was not meant to. A configless login node has no file.
SlurmConf read_loaded_config(int fault) {
  try {
    return loaded_config() != nullptr ? read_slurm_conf_at(or_empty(loaded_config()->slurm_conf))
                                      : read_slurm_conf();
  } catch (const Refusal&) {
    if (fault == 0 || fault == ESLURM_ACCESS_DENIED) return {};
    throw Refusal(
        make_finding(Code::slurm_unreachable,
                     text("cannot learn the nodes' sizes from slurmctld: {}", slurm_strerror(fault)),
                     "Try again, or name them yourself, as in --exclusive --mem=0 --gres=gpu:8."));
  }
}

// A line named DEFAULT gives its values to the lines that follow it.
std::vector<SlurmConf::Pairs> with_line_defaults(const std::vector<SlurmConf::Pairs>& lines,
                                                 const char* key) {
  std::vector<SlurmConf::Pairs> filled;
  SlurmConf::Pairs defaults;
  for (SlurmConf::Pairs line : lines) {
    line.insert(defaults.begin(), defaults.end());
    (in_lower_case(line.at(key)) == "default" ? defaults : filled.emplace_back()) = line;
  }
  return filled;
}

// Under the first of `keys` that the line has.
std::optional<std::int64_t> number_in(const SlurmConf::Pairs& line, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (line.contains(key)) return parse_integer(line.at(key));
  }
  return std::nullopt;
}

NodesByName nodes_in(const SlurmConf& conf) {
  NodesByName nodes;
  for (const SlurmConf::Pairs& line : with_line_defaults(conf.node_lines, "nodename")) {
    const std::int64_t threads = number_in(line, {"boards"}).value_or(1) *
                                 number_in(line, {"socketsperboard", "sockets"}).value_or(1) *
                                 number_in(line, {"corespersocket"}).value_or(1) *
                                 number_in(line, {"threadspercore"}).value_or(1);
    KnownNode node{.cpus = static_cast<int>(number_in(line, {"cpus", "procs"}).value_or(threads)),
                   .megabytes = number_in(line, {"realmemory"}).value_or(1) -
                                number_in(line, {"memspeclimit"}).value_or(0),
                   .gpus = gpus_in_gres(value_of(line, "gres")),
                   .features = value_of(line, line.contains("features") ? "features" : "feature")};
    for (const std::string& name : expand_host_list(line.at("nodename"))) {
      node.name = name;
      nodes[name] = node;
    }
  }
  return nodes;
}

// Nodes= may name all nodes, or node sets, which have a list or a feature.
std::string nodes_of_partition_line(const SlurmConf& conf, const std::string& list) {
  const NodesByName nodes = nodes_in(conf);
  std::vector<std::string> lists{list};
  const std::vector<std::string> names = expand_host_list(list);
  std::vector<std::string> features;
  for (const SlurmConf::Pairs& set : conf.node_set_lines) {
    if (std::ranges::find(names, set.at("nodeset")) == names.end()) continue;
    if (set.contains("nodes")) lists.push_back(set.at("nodes"));
    if (set.contains("feature")) features.push_back(set.at("feature"));
  }
  const bool takes_all =
      std::ranges::any_of(lists, [](const std::string& one) { return in_lower_case(one) == "all"; });
  for (const auto& [name, node] : nodes) {
    if (takes_all || (!features.empty() && constraint_admits(join(features, "|"), node.features, 1)))
      lists.push_back(name);
  }
  return join(lists, ",");
}

// A partition's own cap replaces the cluster's.
MemoryCap cap_of(std::uint64_t of_partition) {
  const std::uint64_t cap =
      of_partition != 0 || loaded_config() == nullptr ? of_partition : loaded_config()->max_mem_per_cpu;
  const std::uint64_t megabytes = cap >= NO_VAL64 ? 0 : cap & ~MEM_PER_CPU;
  return {static_cast<std::int64_t>(megabytes), (cap & MEM_PER_CPU) != 0};
}

std::vector<SlurmPartition> partitions_in(const SlurmConf& conf) {
  std::vector<SlurmPartition> partitions;
  for (const SlurmConf::Pairs& line : with_line_defaults(conf.partition_lines, "partitionname")) {
    const auto cap =
        static_cast<std::uint64_t>(number_in(line, {"maxmempernode", "maxmempercpu"}).value_or(0));
    const bool is_default = in_lower_case(value_of(line, "default")) == "yes";
    // The last default wins.
    for (SlurmPartition& earlier : partitions) earlier.is_default = earlier.is_default && !is_default;
    partitions.push_back({line.at("partitionname"), is_default,
                          nodes_of_partition_line(conf, value_of(line, "nodes")),
                          cap_of(cap == 0 || line.contains("maxmempernode") ? cap : cap | MEM_PER_CPU)});
  }
  return partitions;
}

std::vector<SlurmPartition> ask_for_partitions() {
  if (is_private(PRIVATE_DATA_PARTITIONS)) return partitions_in(read_loaded_config(0));
  partition_info_msg_t* answer = nullptr;
  if (slurm_load_partitions(0, &answer, SHOW_ALL) != SLURM_SUCCESS)
    return partitions_in(read_loaded_config(errno));
  const SlurmAnswer<partition_info_msg_t> owner(answer, slurm_free_partition_info_msg);
  std::vector<SlurmPartition> partitions;
  for (const partition_info_t& told : std::span(answer->partition_array, answer->record_count)) {
    partitions.push_back({or_empty(told.name), (told.flags & PART_FLAG_DEFAULT) != 0, or_empty(told.nodes),
                          cap_of(told.max_mem_per_cpu)});
  }
  return partitions;
}

NodesByName ask_for_nodes() {
  if (is_private(PRIVATE_DATA_NODES)) return nodes_in(read_loaded_config(0));
  node_info_msg_t* answer = nullptr;
  if (slurm_load_node(0, &answer, SHOW_ALL) != SLURM_SUCCESS) return nodes_in(read_loaded_config(errno));
  const SlurmAnswer<node_info_msg_t> owner(answer, slurm_free_node_info_msg);
  const std::span told(answer->node_array, answer->record_count);
  // A hidden node has a record without a name.
  const bool hides_some =
      std::ranges::any_of(told, [](const node_info_t& node) { return node.name == nullptr; });
  NodesByName nodes = hides_some ? nodes_in(read_loaded_config(0)) : NodesByName{};
  for (const node_info_t& node : told) {
    if (node.name == nullptr) continue;
    nodes[node.name] = {node.name, node.cpus,
                        static_cast<std::int64_t>(node.real_memory - node.mem_spec_limit),
                        gpus_in_gres(or_empty(node.gres)), or_empty(node.features)};
  }
  return nodes;
}

}  // namespace

bool cluster_may_have_gpus() {
  return loaded_config() == nullptr ||
         or_empty(loaded_config()->gres_plugins).find("gpu") != std::string::npos;
}

const std::vector<SlurmPartition>& cluster_partitions() {
  static const std::vector<SlurmPartition> partitions = ask_for_partitions();
  return partitions;
}

std::vector<KnownNode> cluster_nodes(const std::vector<std::string>& names) {
  static const NodesByName known = ask_for_nodes();
  std::vector<KnownNode> nodes;
  for (const std::string& name : names) {
    if (const auto node = known.find(name); node != known.end()) nodes.push_back(node->second);
  }
  return nodes;
}

std::string nodes_of_reservation(const std::string& name) {
  reserve_info_msg_t* answer = nullptr;
  if (slurm_load_reservations(0, &answer) != SLURM_SUCCESS) return {};
  const SlurmAnswer<reserve_info_msg_t> owner(answer, slurm_free_reservation_info_msg);
  for (const reserve_info_t& told : std::span(answer->reservation_array, answer->record_count)) {
    if (or_empty(told.name) == name && (told.flags & RESERVE_FLAG_FLEX) == 0) return or_empty(told.node_list);
  }
  return {};
}

}  // namespace presto
