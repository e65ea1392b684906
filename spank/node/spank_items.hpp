// What SPANK tells of the step and its tasks, as values.
#pragma once

#include <stdexcept>
#include <string>

#include "common/base/environment.hpp"
#include "common/base/format.hpp"
#include "common/presto/cluster_variables.hpp"
#include "spank/slurm_api.hpp"

namespace presto {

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

inline std::string spank_text(spank_t spank, spank_item_t item) {
  const char* value = spank_item<char*>(spank, item);
  return value != nullptr ? value : "";
}

// With the variables of a cluster's env file on top.
inline Environment task_environment(spank_t spank) {
  Environment of_job = parse_environment(spank_item<char**>(spank, S_JOB_ENV));
  Environment environment = env_file_variables(of_job);
  environment.merge(of_job);
  return environment;
}

}  // namespace presto
