// A cluster, for the process that starts it.
#pragma once

#include <optional>

#include "helperd/client/step_waiting.hpp"
#include "helperd/slots/cluster/cluster_file.hpp"
#include "helperd/slots/cluster/cluster_settings.hpp"
#include "helperd/slots/cluster/coordinator_config.hpp"
#include "helperd/slots/cluster/server_steps.hpp"

namespace presto {

class RunningCluster {
 public:
  // `record` has its folder claimed. With `outlives_us`, the servers stay when this process ends.
  RunningCluster(ClusterSettings settings, ClusterRecord record, const Environment& environment,
                 bool outlives_us);

  // Each returns an exit status. After one that is not 0, only stop() is left to do.
  int start();  // with the set-up command
  int run_client(const std::vector<std::string>& words);

  // Tells what went wrong and stops the servers. Their logs come last, when they are whole. False if they
  // stay.
  bool stop();

  // For the client.
  const std::string& server() const { return server_; }
  const std::string& session() const { return session_; }

 private:
  bool bring_up();
  void take_refusal(const StepRecord& step);
  Findings find_bad_nodes();
  bool prepare_another_try();
  void open_gate();
  void start_srun(const StepCommand& command, const char* log, SrunProcess& process);
  bool gets_exchange_rule(const CoordinatorConfig& config, const CoordinatorNote& note) const;
  // Nothing, and no start, until the workers' plan is known.
  std::optional<CoordinatorNote> start_coordinator_once(const CoordinatorConfig& config);
  void start_coordinator(const CoordinatorConfig& config, const CoordinatorNote& note, bool exchange_rule);
  bool await_servers(const StepRecord& step);
  bool settle_cudf_exchange(const CoordinatorConfig& config, const StepRecord& step,
                            const CoordinatorNote& note);
  int run_setup();
  int run_watched(const std::vector<std::string>& words, const std::string& session, bool spares_children);
  bool is_called_off() const;
  std::optional<Finding> find_interruption();
  std::optional<Finding> find_ended_server();
  void print_log_ends();

  ClusterSettings settings_;
  ClusterRecord record_;
  const Environment& environment_;
  bool outlives_us_;
  StepWait wait_;
  std::string server_;
  std::string session_;
  bool client_has_terminal_ = false;
  // What the set-up command has left running, such as a monitor, stays for the client.
  pid_t setup_group_ = 0;
  int signal_ = 0;
  Findings faults_;
  bool logs_explain_faults_ = false;
  IdSet first_ended_;
  bool has_tried_ = false;
  bool has_moved_gate_ = false;
};

}  // namespace presto
