// What to ask Slurm for so that workers get whole nodes, from what is known of the nodes that a job may get.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace presto {

struct KnownNode {
  std::string name;
  int cpus = 1;
  std::int64_t megabytes = 0;  // that a job can have
  int gpus = 0;
  std::string features;  // with commas between them
};

// MaxMemPerNode or MaxMemPerCPU.
struct MemoryCap {
  std::int64_t megabytes = 0;
  bool per_cpu = false;
};

// Whether a job with this --constraint may get a node with these features. A constraint that counts nodes,
// as "fast*2" does, admits every node if the job may have more nodes than that.
bool constraint_admits(std::string_view constraint, std::string_view features, std::int64_t most_nodes);

// The numbers in a --nodes option.
struct NodeRange {
  std::int64_t fewest = 1;
  std::int64_t most = 1;
};
NodeRange parse_node_range(const std::string& range);

// The GPUs to ask for on each node, where the nodes have these numbers: the fewest that give each worker one,
// or the most if none does. 0 if some node has none, since asking would shut it out.
int gpus_to_request(const std::set<int>& counts, int workers);

// The most memory that each of `nodes` has and every cap allows. Nothing if there is no node or no cap.
std::optional<MemoryCap> memory_to_request(const std::vector<KnownNode>& nodes,
                                           const std::vector<MemoryCap>& caps);

// Slurm's way to write an amount of memory: "512", "512M", "2G". Nothing for other text.
std::optional<std::int64_t> parse_megabytes(std::string_view amount);

// The number of GPUs in a node's Gres, such as "gpu:a100:4(S:0,1),gpu:t4:1,shard:16".
int gpus_in_gres(std::string_view gres);

}  // namespace presto
