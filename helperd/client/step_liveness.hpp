// Whether a step, or the processes that carry it, have ended.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "common/base/deadline.hpp"
#include "common/step/step_file.hpp"

namespace presto {

struct WatchedProcess {
  pid_t id = 0;
  std::string name;  // may be empty
};

// Tells a process from a later one with the same id. Empty once it has ended.
std::string start_time_of(pid_t process);

// As by SIGSTOP.
bool is_stopped(pid_t process);

// 0 once it has ended.
pid_t parent_of(pid_t process);

// An error that names the first of these processes to be gone.
std::optional<Finding> ended_process(const std::vector<WatchedProcess>& processes);

class StepLiveness {
 public:
  explicit StepLiveness(const StepRecord& record);
  explicit StepLiveness(std::string step) : step_(std::move(step)) {}

  // An error if Slurm says that the step is over. No answer is not an end.
  std::optional<Finding> ask_slurm();

  // The same, but it asks ever more rarely: slurmctld serves the whole cluster.
  std::optional<Finding> ask_slurm_if_due();

  bool has_answered() const { return answered_; }

  // A warning if Slurm has never answered.
  Findings findings() const;

 private:
  std::string step_;  // "JOB.STEP"; empty for workers that Slurm did not start
  bool answered_ = false;
  std::chrono::milliseconds pause_{500};
  Deadline due_{std::chrono::milliseconds(0)};
};

}  // namespace presto
