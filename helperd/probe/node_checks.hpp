#pragma once

#include <string>

#include "common/probing/probe_messages.hpp"
#include "helperd/probe/worker_libraries.hpp"

namespace presto {

// Tells the session what comes next, so that it can say where a probe hung or crashed.
using Announce = void (*)(const std::string& doing);

UcxSeen observe_ucx(const CheckOrder& order, const WorkerLibraries& libraries, Announce announce);
VerbsSeen observe_verbs(const CheckOrder& order, const WorkerLibraries& libraries, Announce announce);

// UCX must be loaded. Throws std::runtime_error.
std::vector<std::string> rails_without_gpudirect(const CheckOrder& order, const WorkerLibraries& libraries);

}  // namespace presto
