// Keeps a site's TaskProlog, or srun's --task-prolog, from replacing the variables that were checked.
#pragma once

#include "common/messaging/step_description.hpp"

namespace presto {

// Warns where that cannot be done.
Findings check_task_prolog(const StepDescription& step);

// `ours`, and if a prolog will run, what the task must export so that they can be put back.
Environment with_copies_for_prolog(const StepDescription& step, const Environment& of_task, Environment ours);

[[noreturn]] void become_worker_after_prolog(std::vector<std::string> command);

}  // namespace presto
