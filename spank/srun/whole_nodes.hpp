// Gives the workers whole nodes, as far as the user did not choose their resources.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/model/request.hpp"
#include "spank/srun/slurm_options.hpp"

namespace presto {

// Whether the user said how many CPUs or GPUs they want, or that the nodes may be shared.
bool resources_are_chosen(const SlurmOptions& slurm);

// Throws Refusal if no node could take the workers. Slurm would queue some such jobs for ever, and run others
// only for their step to be refused.
void check_workers_fit(const SlurmOptions& slurm, const Request& request);

// Makes the allocation ask for all CPUs, all memory that a job may have and, for GPU workers, all GPUs of its
// nodes. Returns the options that it set, as they would be typed. Throws Refusal.
std::vector<std::string> ask_for_whole_nodes(SlurmOptions& slurm, const Request& request);

// Makes srun's step take all the CPUs and GPUs of its job, where the user chose none for it. Returns whether
// the job may turn out to hold GPUs that the step does not get. Throws Refusal.
bool widen_step_to_job(SlurmOptions& slurm, const Request& request);

// For such a step, once it is granted: warns if the job does hold some.
void warn_of_unrequested_gpus(const SlurmOptions& slurm, std::uint32_t job_id);

}  // namespace presto
