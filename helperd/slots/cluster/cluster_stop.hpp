// Ending a cluster's steps, from the process that started them or from any other.
#pragma once

#include <optional>

#include "common/step/step_file.hpp"
#include "helperd/slots/cluster/cluster_file.hpp"

namespace presto {

// One of the three sruns, and its step.
class ServerStep {
 public:
  enum class Of { coordinator, workers, gate };

  ServerStep(const ClusterRecord& record, Of which);

  int id() const { return id_; }  // -1 until it has begun

  // By its srun if that runs on this host, and else by Slurm's word.
  bool is_running() const;
  bool is_known_to_slurm() const;

  // False on another host than its srun's, if Slurm does not answer there or the step has not begun.
  bool is_within_reach() const;

  // To every process of the step. A step that has not begun is called off.
  void send(const char* signal) const;

  // srun answers SIGTERM by killing its step.
  void end_srun() const;

 private:
  bool is_started_ = false;
  int id_ = -1;
  std::optional<SrunProcess> local_srun_;
  std::string step_;  // "JOB.STEP"; empty until it has begun
};

// Nothing until the workers' step has begun.
std::optional<StepRecord> workers_step_record(const ClusterRecord& record);

// Throws Refusal if this process could neither stop the cluster's steps nor see them end.
void expect_steps_within_reach(const ClusterRecord& record);

// SIGTERM, and SIGKILL after the grace time or at Ctrl-C. Returns when the steps are over, so that their
// ports and GPUs are free. The findings name what had to be killed.
Findings stop_cluster(ClusterRecord& record);
Findings stop_coordinator(const ClusterRecord& record);
Findings stop_try(const ClusterRecord& record);  // the cluster is still starting afterwards

// Ours are such as the warning about idle rails.
enum class LogLines { all, ours, none };

// Prints what srun and the plugin have written since the last call.
void pass_on_workers_log(ClusterRecord& record, LogLines which);

}  // namespace presto
