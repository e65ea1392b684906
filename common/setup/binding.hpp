#pragma once

#include "common/model/plan.hpp"

namespace presto {

// Binds the calling process to the slot's CPUs and memory nodes, and reads both back from the kernel.
// `allowed_memory_nodes` are those of its cpuset.
Findings bind_to(const Slot& slot, const IdSet& allowed_memory_nodes);

}  // namespace presto
