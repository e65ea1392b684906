// A cluster, for the process that starts it.
#pragma once

#include <optional>

#include "helperd/client/step_waiting.hpp"
#include "helperd/slots/cluster/bad_node_search.hpp"
#include "helperd/slots/cluster/cluster_file.hpp"
#include "helperd/slots/cluster/cluster_settings.hpp"
#include "helperd/slots/cluster/cluster_watch.hpp"
#include "helperd/slots/cluster/coordinator_config.hpp"
#include "helperd/slots/cluster/server_steps.hpp"

namespace presto {

class RunningCluster {
 public:
  // `record` has its folder claimed. With `outlives_us`, the servers stay when this process ends.
  RunningCluster(ClusterSettings settings, ClusterRecord record, const Environment& environment,
                 bool outlives_us);
  RunningCluster(const RunningCluster&) = delete;
  RunningCluster& operator=(const RunningCluster&) = delete;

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
  void print_log_ends();

  ClusterSettings settings_;
  ClusterRecord record_;
  const Environment& environment_;
  bool outlives_us_;
  ClusterWatch watch_{record_};
  BadNodeSearch bad_nodes_{settings_, record_, environment_};
  StepWait wait_;
  std::string server_;
  std::string session_;
  Findings faults_;
  bool logs_explain_faults_ = false;
  bool has_tried_ = false;
};

}  // namespace presto
