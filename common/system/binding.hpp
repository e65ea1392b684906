// What the kernel lets the calling process use, and binding it to a part of that.
#pragma once

#include "common/messaging/step_description.hpp"

namespace presto {

// Throws Refusal.
TaskLimits observe_limits();

// Binds the calling process, and reads both back from the kernel. `allowed_memory_nodes` are its cpuset's.
Findings bind_to(int slot, const IdSet& cpus, const IdSet& numa_nodes, const IdSet& allowed_memory_nodes);

}  // namespace presto
