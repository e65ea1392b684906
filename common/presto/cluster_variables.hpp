// What `presto-slots cluster` tells the plugin through the environment of the workers' step.
#pragma once

#include <cstdint>
#include <string>

#include "common/base/environment.hpp"
#include "common/model/plan.hpp"

namespace presto {

// An env file's NAME travels as PRESTO_ENV_FILE_NAME, which neither an image nor srun itself has a use for.
inline constexpr const char* env_file_prefix = "PRESTO_ENV_FILE_";

// The variables that travel so in `environment`, under their own names.
Environment env_file_variables(const Environment& environment);

// Slurm's name for the coordinator's node, and the megabytes to leave it there. Without a number it gets
// a quarter of the workers' memory, up to a limit.
inline constexpr const char* coordinator_node_variable = "PRESTO_COORDINATOR_NODE";
inline constexpr const char* coordinator_memory_variable = "PRESTO_COORDINATOR_MEMORY_MB";

// On the coordinator's node, takes its memory out of the slots, each in proportion. Returns the bytes.
std::uint64_t set_aside_coordinator_memory(Plan& plan, const std::string& node,
                                           const Environment& environment);

// What was set aside without a number, told from what the node's slots have kept.
std::uint64_t default_coordinator_bytes(std::uint64_t kept_bytes);

}  // namespace presto
