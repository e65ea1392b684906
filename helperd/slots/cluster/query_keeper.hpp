// Copies a cluster's queries from its coordinator into the run folder, whichever client sent them.
#pragma once

#include "common/model/finding.hpp"
#include "common/presto/properties.hpp"
#include "helperd/slots/cluster/cluster_file.hpp"

namespace presto {

// Raises the time for which the coordinator remembers a query, if `config` makes it too short.
Findings make_time_to_keep_queries(Properties& config);

// Makes the file, and starts a process that fills it while the coordinator runs. Throws Refusal.
void start_keeping_queries(const ClusterRecord& record, const Environment& environment);

// Before the servers are stopped: adds what that process has not, and the queries that still run. It does
// nothing for a cluster that keeps none.
Findings keep_last_queries(const ClusterRecord& record);

}  // namespace presto
