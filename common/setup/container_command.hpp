// A worker's command that starts a container, as `apptainer exec IMAGE presto_server` does.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/environment.hpp"
#include "common/model/finding.hpp"
#include "common/model/request.hpp"

namespace presto {

struct ApptainerCommand {
  std::vector<std::string> entry;      // runs the words that are added to it in the same container
  std::vector<std::string> inside;     // the worker's own words; none where the image's runscript has them
  std::vector<std::string> variables;  // the names that --env sets
  std::vector<std::string> env_files;
  bool has_own_network = false;
  bool evaluates_values = true;  // as a shell does between double quotes
};

// Nothing unless the first word is Apptainer, Singularity or an image.
std::optional<ApptainerCommand> parse_apptainer_command(const std::vector<std::string>& command,
                                                        const Environment& environment);

// The container program that a command or a script calls, such as "podman run"; empty if none.
std::string container_program_in(const std::string& script);

// The same for `command` and the scripts that its first words name. It reads those.
std::string find_container_program(const std::vector<std::string>& command, const Environment& environment);

// The copies of `variables` that get into Apptainer's container, even under --cleanenv, and beat its image's.
Environment copies_for_apptainer(const Environment& variables, bool evaluates_values = true);

// For workers that `program` takes into a container which the probe cannot enter. It turns the checks off,
// unless the user has asked for them.
Finding forgo_checks(Request& request, const std::string& program);

}  // namespace presto
