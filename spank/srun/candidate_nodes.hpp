// The nodes that a job or a step may get, by its options.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "common/model/node_choice.hpp"
#include "spank/srun/slurm_options.hpp"

namespace presto {

// Those that --nodelist names, if that is all that the job gets. Otherwise those of the partition and
// reservation that --exclude, --constraint and --mem leave; beside listed nodes that all have GPUs, only
// nodes with GPUs. Empty if they are not known. Throws Refusal.
std::vector<KnownNode> candidate_nodes(const SlurmOptions& slurm);

// Of the partitions that the job may run in. Throws Refusal.
std::vector<MemoryCap> memory_caps(const SlurmOptions& slurm);

// The numbers of GPUs that a job holds on the step's nodes without having asked for any, as an exclusive one
// does. Empty if it asked.
std::set<int> unrequested_gpus_of_job(const SlurmOptions& slurm, std::uint32_t job_id);

}  // namespace presto
