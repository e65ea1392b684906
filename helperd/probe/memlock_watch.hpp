#pragma once

#include "helperd/probe/worker_libraries.hpp"

namespace presto {

// From now on the probe ends when the memlock limit stops one of UCX's registrations: see memlock_exit.hpp.
// UCX must be loaded.
void watch_for_memlock(const WorkerLibraries& libraries);

}  // namespace presto
