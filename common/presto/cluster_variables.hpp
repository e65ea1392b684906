// What `presto-slots cluster` tells the plugin through the environment of the workers' step, and its answer.
#pragma once

#include <cstdint>
#include <optional>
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

// What it gets without a number.
std::uint64_t default_coordinator_bytes(std::uint64_t node_bytes);

// All that the coordinator's config takes from the workers' plan. Its node leaves that in the file of this
// variable while the checks still run.
inline constexpr const char* coordinator_note_variable = "PRESTO_COORDINATOR_NOTE";

struct CoordinatorNote {
  std::int64_t workers = 0;      // of the whole step
  std::uint64_t node_bytes = 0;  // the job's memory there; 0 if it is not known
  bool cudf_exchange = false;
};

// Only the coordinator's node writes. `etc` is a config that it has rendered. The reader tells of a failure.
void write_coordinator_note(const std::string& node, CoordinatorNote note, const std::string& etc,
                            const Environment& environment);

// Nothing until it is whole.
std::optional<CoordinatorNote> read_coordinator_note(const std::string& path);

}  // namespace presto
