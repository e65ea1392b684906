// The steps of a cluster or a survey that are followed by another on fewer nodes, in the same run folder.
#pragma once

#include <string>

#include "common/base/deadline.hpp"
#include "common/messaging/node_blame.hpp"
#include "helperd/slots/cluster/server_steps.hpp"

namespace presto {

// The errors about nodes that srun has printed. A node that is silent or dead leaves no refused.json.
Findings node_errors_in_log(const std::string& path);

// The findings of a step whose tasks do nothing, and whose --presto-dir is `folder`. Its notes are shown as
// they come. Throws Refusal, also for a signal.
Findings try_step(const StepCommand& step, const std::string& folder, const Deadline& deadline);

// Moves what the last try has left to earlier/try-N. Throws Refusal.
void set_try_aside(const std::string& folder);

// Adds them to the findings in step.json or refused.json, where the report finds them. Throws Refusal.
void add_to_step_file(const std::string& folder, const Findings& findings);

}  // namespace presto
