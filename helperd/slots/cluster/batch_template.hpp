// The sbatch template that has called us.
#pragma once

#include <string>

#include "common/base/environment.hpp"
#include "common/model/options.hpp"

namespace presto {

// The folder of the user's file, of which `script` may be Slurm's copy. Empty if there is no such file.
std::string folder_of_template(const std::string& script, const Environment& environment);

// The --presto-* options on its #SBATCH lines, which nothing else reads when it runs inside salloc.
OptionValues options_of_template(const std::string& script);

}  // namespace presto
