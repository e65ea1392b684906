// --presto-dir takes the patterns of Slurm's --output, because an #SBATCH line expands no variable.
#pragma once

#include <string>
#include <string_view>

#include "common/base/environment.hpp"

namespace presto {

// What a value should have been if it has a pattern that differs between the tasks of a step, or nothing.
std::string check_run_folder_pattern(std::string_view pattern);

// Replaces a leading "~/" by HOME. Throws Refusal if that is not set.
std::string expand_home(std::string_view path, const Environment& environment);

// The same, and %j, %J, %A, %a, %s, %x, %u and %% by what Slurm's variables in `environment` tell. A number
// takes a width, as in %4j. Any other % stays. Throws Refusal if a variable is missing, as outside a job.
std::string expand_run_folder(std::string_view pattern, const Environment& environment);

}  // namespace presto
