// The leader works in the workers' container, so that it and its probes see what they will. pyxis has moved
// the tasks there before the leader starts. Into Apptainer's, which is the workers' command, it goes itself.
#pragma once

#include "common/base/deadline.hpp"
#include "common/messaging/step_description.hpp"
#include "common/model/plan.hpp"
#include "common/model/site.hpp"
#include "common/setup/container_command.hpp"

namespace presto {

class WorkersContainer {
 public:
  // If the command is Apptainer's, runs the leader again in that container, and exits as that one does.
  // It returns where this process is to lead. `submitted` has the variables of a cluster's env file on top.
  Findings enter(const StepDescription& step, int parent_slot, Request& request, Environment& submitted);

  // In the leader that was run so, which got these `words`.
  void arrive(const StepDescription& step, const std::vector<std::string>& words, Request& request,
              Environment& submitted);

  // The task with the command and variables that it will have in the container.
  TaskDescription seen_inside(TaskDescription task) const;

  // Refuses Apptainer's options where they would replace a slot's variable.
  Findings check_variables(const Plan& plan, const Site& site, const Environment& user) const;

  // Adds to the probe's errors that they are not about the host.
  Findings placed_inside(Findings findings) const;

  bool is_entered() const { return inside_.has_value(); }

  // What a task must export so that `variables` and the run folder reach its worker.
  Environment carry(Environment variables) const;

 private:
  Findings survey(const StepDescription& step, Request& request, const Environment& submitted);
  Finding lead_inside(int parent_slot, const Request& request, const Environment& submitted,
                      const Deadline& deadline) const;
  void mount(const std::string& folder);

  std::optional<ApptainerCommand> apptainer_;
  bool may_use_apptainer_ = false;
  std::string mounts_;  // Apptainer's list, with the user's own
  std::optional<Environment> inside_;
};

// Warns of a run folder that the container would swallow.
Findings check_container(const StepDescription& step, const std::string& run_folder);

}  // namespace presto
