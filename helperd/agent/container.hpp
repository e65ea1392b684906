// A plugin before this one, such as pyxis, may have moved the tasks, and so their leader, into a container.
#pragma once

#include "common/messaging/step_description.hpp"

namespace presto {

// Warns of a container that is still to be entered, or that would swallow the run folder.
Findings check_container(const StepDescription& step, const std::string& run_folder);

}  // namespace presto
