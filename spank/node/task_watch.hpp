// A node whose tasks all hang before they reach this plugin has no leader to say so, and would be taken for
// a dead node. Its slurmstepd says so instead, and ends the tasks.
#pragma once

#include "spank/node/step.hpp"

namespace presto {

// In slurmstepd, once it has forked the last task. `step` must live as long as the process.
void watch_for_first_task(const Step& step);

}  // namespace presto
