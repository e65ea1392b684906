// A step in slurmstepd, as root: the lease of its ports, and the agents that run outside its tasks. Nothing
// here opens a path or an address that the user named, or reads what the user's processes say.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/messaging/step_description.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/worker_exits.hpp"
#include "spank/slurm_api.hpp"

namespace presto {

using AgentDescriptors = std::map<AgentDescriptor, int>;

// What a role of presto-agent starts with, from 0 on: its standard error, and these.
std::vector<int> agent_descriptors(const AgentDescriptors& given, int error_output = -1);

struct Step {
  StepDescription description;
  std::chrono::seconds timeout{};
  bool is_recorded = false;
  std::string agent_path;
  Descriptor packed_description;
  Descriptor lease;

  // For the tasks and their leader. The programs are opened here, as a container may hide their paths.
  Descriptor agent;
  Descriptor probe;
  Descriptor leadership;  // a counter that only one task can take
  std::pair<Descriptor, Descriptor> door;
  std::pair<Descriptor, Descriptor> notes;
  std::pair<Descriptor, Descriptor> terminals;
  Descriptor recorder;

  Descriptor exits_memory;
  std::optional<WorkerExits> exits;
  Descriptor record;
  Descriptor greeter_lifeline;
  Descriptor recorder_lifeline;
};

// In the init hook, after which Slurm takes every plugin's options out of the step's environment.
void note_container_option(spank_t spank);

// Not the batch, extern or interactive step.
bool is_ordinary_step(spank_t spank) noexcept;

// Before slurmstepd forks the tasks. Most faults are kept for the verdict.
std::unique_ptr<Step> prepare_step(spank_t spank, const std::vector<std::string>& plugin_arguments);

// After the last task the lease ends, and an agent concludes the node's run.
void note_task_exit(spank_t spank, Step& step);

Refusal agent_cannot_run(const Step& step, const std::exception& fault);

}  // namespace presto
