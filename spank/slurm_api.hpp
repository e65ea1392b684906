// Slurm's headers. Its functions come from the srun or slurmstepd that loads the plugin.
#pragma once

#include <memory>
#include <string>

#pragma GCC visibility push(default)
// spank.h declares the hooks outside its own extern "C".
extern "C" {
#include <slurm/slurm.h>
#include <slurm/spank.h>
}
#pragma GCC visibility pop

namespace presto {

// An answer of slurmctld, with the function that frees it.
template <typename Answer>
using SlurmAnswer = std::unique_ptr<Answer, void (*)(Answer*)>;

// Slurm leaves a string null where it is empty.
inline std::string or_empty(const char* string) {
  return string != nullptr ? string : "";
}

}  // namespace presto
