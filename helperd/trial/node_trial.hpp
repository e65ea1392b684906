// What `check` and `fabric` share: a plan for this node, made with no Slurm and no daemon, for the probe to
// try.
#pragma once

#include "common/base/environment.hpp"
#include "common/base/json_fwd.hpp"
#include "common/model/inventory.hpp"
#include "common/probing/probe_session.hpp"
#include "helperd/command/command.hpp"

namespace presto {

struct NodeTrial {
  CheckRequest request;  // has no slots if a finding is an error
  Environment environment;
  Findings findings;
  Site site;
  Inventory inventory;
  std::vector<Slot>
      on_node_address;  // for a second attempt; none if the addresses were typed, or would be the same
};

// The options that plan_trial() reads.
std::vector<std::string> trial_request_options();
std::vector<Argument> trial_arguments(std::vector<Argument> own);

// Without --workers, a slot for each GPU or else for each NUMA node, which puts every rail that a job can get
// to use. Throws BadUsage.
NodeTrial plan_trial(const Invocation& invocation);

// For an image: no device is looked at, and --gpus=auto must be given to ask for CUDA.
NodeTrial plan_image_trial(const Invocation& invocation);

// In slot order, each once.
std::vector<std::string> rails_of(const CheckRequest& request);

// Prints `findings` to standard error and, if none is an error, `summary` to standard output; with --json,
// `facts` and the findings to standard output instead. Returns the exit code.
int report_trial(const Invocation& invocation, Findings findings, const std::string& summary,
                 const Json& facts);

}  // namespace presto
