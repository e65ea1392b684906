#pragma once

#include "common/proof/legs.hpp"
#include "common/step/step_file.hpp"

namespace presto {

// For the deciding node, once every worker has its folder: writes proof.json if there was a proof, and then
// step.json or refused.json. Refuses the step if the user keeps a file under a name that it writes.
// Gives what went wrong, and a warning for nodes that see another folder under the
// name.
Findings write_step_files(const std::string& run_folder, StepRecord record, const Proof& proof);

}  // namespace presto
