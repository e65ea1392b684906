// The two waits for a step: for its step.json, and for its workers. Both show their progress on a terminal.
#pragma once

#include <functional>

#include "common/base/deadline.hpp"
#include "common/step/step_file.hpp"
#include "helperd/client/readiness.hpp"

namespace presto {

struct StepWait {
  std::string folder;
  Deadline deadline;
  std::string timeout_option;                              // which set the deadline
  std::function<std::optional<Finding>()> why_to_give_up;  // asked again and again; may be empty
};

// The step's record. If it will not come, a record whose findings say why. `meanwhile` is called at each
// look.
StepRecord await_step_file(
    const StepWait& wait, const std::function<void()>& meanwhile = [] {});

// Knows the ports that the step's workers will open, and their coordinator.
Readiness readiness_of(const StepRecord& record, const std::string& folder);

// No error once all are ready.
Findings await_workers(Readiness& readiness, const StepRecord& record, const StepWait& wait);

}  // namespace presto
