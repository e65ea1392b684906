// What a node's rails carried while its workers ran.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>

#include "common/model/fabric.hpp"
#include "common/model/finding.hpp"
#include "common/model/rail_counters.hpp"

namespace presto {

struct RailUsage {
  std::string node;
  Fabric fabric = Fabric::off;
  std::map<std::string, RailCounters> rails;       // readings at the start, or differences at the end
  std::map<std::string, RailCounters> interfaces;  // the same, of those that have the workers' addresses
};

// Slurm stops the other workers when one fails, and no node can tell that from a user's scancel. So in this
// time after a launch, a worker that is stopped counts as failed.
inline constexpr std::chrono::minutes worker_start_up{2};

// A failed worker explains an idle rail. A server that is stopped after its work has not failed.
bool worker_failed(int wait_status, bool during_start_up);

// At most one warning, and none for a node that sent nothing any other way. A rail without counters is not
// judged.
Findings find_idle_rails(const RailUsage& moved);

// A warning for each rail that went down or counted many errors while the workers ran.
Findings find_unstable_rails(const RailUsage& moved);

void to_json(Json& json, const RailUsage& usage);
void from_json(const Json& json, RailUsage& usage);

}  // namespace presto
