// --presto-guard: only the step's user can connect to the TCP ports on which its tasks listen. It is
// independent of the other options, since a coordinator's step has none of them. helperd/guard does the work.
//
// Each function is for one hook, and does nothing in a step that has not given the option.
#pragma once

#include "spank/slurm_api.hpp"

namespace presto {

// init, in every context.
void register_guard_option(spank_t spank) noexcept;

// init_post_opt in slurmstepd, before anything of the step listens. A failure is kept for the tasks.
void start_port_guard(spank_t spank) noexcept;

// task_init_privileged. It holds for the task and all that descends from it.
void put_task_under_guard() noexcept;

// task_init, first of all. Ends a task that is not guarded, and says why.
void exit_unless_guarded(spank_t spank) noexcept;

}  // namespace presto
