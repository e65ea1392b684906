// The limits of setrlimit(2) that can stop a worker. Slurm applies the submit host's after its last hook,
// from a variable for each.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/environment.hpp"

namespace presto {

// Raises this process's soft limits as far as the hard ones allow. Returns the variables of `job` that would
// lower them again, but not those that the user has asked for with srun --propagate.
std::vector<std::string> raise_limits(const Environment& job = {});

// Lowers them as Slurm will when it starts the worker. `address_space_bytes` is VSizeFactor's cap, or 0.
void anticipate_limits(const Environment& job, std::uint64_t address_space_bytes);

// The highest number if there is none.
std::uint64_t soft_limit(int resource);

}  // namespace presto
