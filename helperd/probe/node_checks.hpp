#pragma once

#include <ucp/api/ucp.h>

#include <string>

#include "common/probing/probe_messages.hpp"
#include "helperd/probe/worker_libraries.hpp"

namespace presto {

// Tells the session what comes next, so that it can say where a probe hung or crashed.
using Announce = void (*)(const std::string& doing);

UcxSeen observe_ucx(const CheckOrder& order, const WorkerLibraries& libraries, Announce announce);

GpuSeen observe_gpu(const GpuOrder& order, const WorkerLibraries& libraries, Announce announce);

// It does not open `working_rails` again, which UCX has opened.
VerbsSeen observe_verbs(const CheckOrder& order, const WorkerLibraries& libraries,
                        const std::vector<std::string>& working_rails, Announce announce);

// The part of observe_ucx() that fills in the rails, from seen.resources. Throws std::runtime_error.
void observe_rail_domains(const CheckOrder& order, const WorkerLibraries& libraries, ucp_context_h context,
                          UcxSeen& seen);

}  // namespace presto
