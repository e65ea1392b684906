// What slurmstepd gathers, as root, before it forks the tasks. It opens nothing that the user named.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/model/request.hpp"
#include "common/placement/grant.hpp"
#include "common/probing/probe_session.hpp"
#include "common/protocol/helper_client.hpp"
#include "common/step/rail_usage.hpp"
#include "spank/node/container.hpp"
#include "spank/node/mailboxes.hpp"
#include "spank/slurm_api.hpp"

namespace presto {

struct Step {
  std::uint32_t job_id = 0;
  std::uint32_t step_id = 0;
  int node_index = 0;
  int node_count = 1;
  int worker_count = 0;         // on all nodes
  std::vector<int> worker_ids;  // of this node's slots
  std::string slurm_version;
  StepResources resources;
  Mailboxes mailboxes;

  Findings findings;  // kept for the tasks, where alone a failure is safe; after an error the rest is empty
  Request request;
  LaunchAnswer helper;
  ProbeProgram probe;
  RootIdentity host_root;
  Environment submitted;        // as the step came, before an image could set its variables
  Descriptor after_run_sender;  // see after_run.hpp
  Descriptor after_run_receiver;
  Deadline start_up{worker_start_up};

  int slot_count() const { return static_cast<int>(worker_ids.size()); }
};

// Not the batch, extern or interactive step.
bool is_ordinary_step(spank_t spank) noexcept;

Step prepare_step(spank_t spank, const std::vector<std::string>& plugin_arguments);

}  // namespace presto
