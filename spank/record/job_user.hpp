#pragma once

#include "spank/slurm_api.hpp"

namespace presto {

// In a fork of slurmstepd: gives up root for the job's user, for good.
bool become_user(spank_t spank);

}  // namespace presto
