// Slurm's headers. Its functions come from the srun or slurmstepd that loads the plugin.
#pragma once

#include <dlfcn.h>

#include <memory>
#include <stdexcept>
#include <string>

#include "common/base/environment.hpp"
#include "common/base/format.hpp"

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

// The slurm.conf that this process has read; null if Slurm does not export it.
inline const slurm_conf_t* loaded_config() {
  return static_cast<const slurm_conf_t*>(::dlsym(RTLD_DEFAULT, "slurm_conf"));
}

inline void expect_spank_success(spank_err_t result, std::string_view doing) {
  if (result == ESPANK_SUCCESS) return;
  throw std::runtime_error(text("SPANK could not {}: {}", doing, spank_strerror(result)));
}

// `Value` must be the type that spank.h names for the item.
template <typename Value, typename... Inputs>
Value spank_item(spank_t spank, spank_item_t item, Inputs... inputs) {
  Value value{};
  expect_spank_success(spank_get_item(spank, item, inputs..., &value),
                       text("tell item {}", static_cast<int>(item)));
  return value;
}

inline Environment job_environment(spank_t spank) {
  return parse_environment(spank_item<char**>(spank, S_JOB_ENV));
}

}  // namespace presto
