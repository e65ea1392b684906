// Which cluster `status` and `down` are meant for. Both throw Refusal.
#pragma once

#include "helperd/command/command.hpp"
#include "helperd/slots/cluster/cluster_file.hpp"

namespace presto {

// That of --dir. Or else the one that PRESTO_RUN_DIR names while it is not down, or else the job's latest
// that is not.
ClusterRecord named_cluster(const Invocation& invocation, const Environment& environment);

// Also one of this job whose run folder has been removed, if its sruns run on this host.
ClusterRecord cluster_to_stop(const Invocation& invocation, const Environment& environment);

// The cluster that `restart` has put in its place, or else the same.
ClusterRecord last_successor(ClusterRecord record);

}  // namespace presto
