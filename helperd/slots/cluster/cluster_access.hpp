// How the owner's clients reach a cluster from this host.
#pragma once

#include <optional>
#include <string>

#include "common/base/environment.hpp"
#include "helperd/slots/cluster/cluster_file.hpp"

namespace presto {

std::string relay_program();

// Once the gate's log tells its port and step: notes them, and checks that this host reaches it. False until
// then. Throws Refusal.
bool enter_gate(ClusterRecord& record, const std::string& secret);

// The coordinator's own URI on a node of the cluster, and for an open one. Elsewhere that of this host's
// forwarder, which is started unless it runs. Throws Refusal.
std::string server_for_this_host(const ClusterRecord& record, const Environment& environment);

}  // namespace presto
