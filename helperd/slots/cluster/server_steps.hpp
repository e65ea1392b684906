// The two sruns of a cluster.
#pragma once

#include <cstdint>

#include "helperd/slots/cluster/cluster_settings.hpp"

namespace presto {

struct StepCommand {
  std::vector<std::string> words;
  Environment environment;
};

// Both throw Refusal. `coordinator_mb` is as CoordinatorConfig gives it.
StepCommand workers_step(const ClusterSettings& settings, const std::string& run_folder,
                         std::int64_t coordinator_mb, const Environment& environment);
StepCommand coordinator_step(const ClusterSettings& settings, const std::string& run_folder,
                             const Environment& environment);

}  // namespace presto
