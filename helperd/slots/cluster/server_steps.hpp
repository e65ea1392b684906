// The three sruns of a cluster, and those that only check nodes.
#pragma once

#include "helperd/slots/cluster/cluster_settings.hpp"
#include "helperd/slots/cluster/coordinator_config.hpp"

namespace presto {

struct StepCommand {
  std::vector<std::string> words;
  Environment environment;
};

// In the environment of each srun, beside the run folder. By these two, `down` knows a cluster whose folder
// is gone.
inline constexpr const char* cluster_grace_variable = "PRESTO_CLUSTER_GRACE";

std::string coordinator_note_path(const std::string& run_folder);

// Each throws Refusal.
StepCommand gate_step(const ClusterSettings& settings, const std::string& run_folder,
                      const std::string& secret, const Environment& environment);
StepCommand workers_step(const ClusterSettings& settings, const std::string& run_folder,
                         const CoordinatorConfig& coordinator, const Environment& environment);
// As the workers' step, on all nodes that the cluster could use, with tasks that do nothing.
StepCommand trial_step(const ClusterSettings& settings, const std::string& folder,
                       const CoordinatorConfig& coordinator, const Environment& environment);
StepCommand survey_step(OptionValues step_options, const std::string& folder, const NodeNames& nodes,
                        const Environment& environment);
StepCommand coordinator_step(const ClusterSettings& settings, const std::string& run_folder,
                             const Environment& environment);

}  // namespace presto
