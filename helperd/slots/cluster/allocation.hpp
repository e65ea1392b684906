// The Slurm job that a cluster runs in.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/environment.hpp"
#include "common/messaging/node_blame.hpp"
#include "common/model/finding.hpp"
#include "common/model/options.hpp"

namespace presto {

// "812", or "800_12" for a task of an array, one of which has the id of the whole array. Empty outside a job.
std::string job_name_for_slurm(const Environment& environment);

// The --presto-* options that sbatch or salloc got.
OptionValues job_options(const Environment& environment);

// Without those options, and without what an enclosing step has set for itself.
Environment environment_for_steps(Environment environment);

// None if Slurm cannot read the list.
NodeNames names_in_host_list(const std::string& list);

// Throws Refusal outside a job.
NodeNames nodes_of_job(const Environment& environment);

// Those of the job that --exclude names. Throws Refusal if the list is none.
NodeNames excluded_nodes(const std::string& list, const NodeNames& of_job);

// An error for those of `nodes` that the job no longer holds, as happens under --no-kill.
Findings find_lost_nodes(const NodeNames& nodes, const Environment& environment);

// An error for each node of which srun says here that it cannot start the tasks.
Findings find_failed_launch(const std::string& output);

// Options for srun.
std::vector<std::string> one_task_on(const std::string& node);

// Whether srun takes a request for GPUs from this variable. A step of one node cannot meet that of a whole
// job, and needs --gres=none, which Slurm refuses beside such a request.
bool asks_for_gpus(std::string_view variable);

struct CoordinatorNode {
  std::string name;
  std::string address;
};

// This host if it is one of `nodes`, or else the first.
CoordinatorNode choose_coordinator_node(const NodeNames& nodes, const Environment& environment);

struct NodeOutline {
  int numa_nodes = 1;
  int gpus = 0;  // that the job has there
  bool has_mellanox = false;
  bool has_efa = false;
};

// Of the first that is alive. Takes a short step, unless this process runs there. Throws Refusal.
NodeOutline outline_of_nodes(const NodeNames& nodes, const Environment& environment);

struct JobStep {
  int id = 0;
  std::string name;
  int srun = 0;  // its process id, on whichever host
};

// Those of the job that have the name of a cluster's.
std::vector<JobStep> steps_of_clusters(const std::string& job);

// An error if Slurm is ending the job, which explains every server's end.
std::optional<Finding> end_of_job(const std::string& job);

}  // namespace presto
