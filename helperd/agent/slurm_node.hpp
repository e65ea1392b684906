// The launch protocol's node, inside a step of Slurm's: the real planner, probes and run folder.
#pragma once

#include <future>
#include <map>

#include "common/launch/node_services.hpp"
#include "common/messaging/step_description.hpp"
#include "common/model/route.hpp"
#include "common/placement/grant.hpp"
#include "common/probing/proof_session.hpp"
#include "common/protocol/messages.hpp"
#include "common/setup/worker_setup.hpp"
#include "helperd/agent/container.hpp"

namespace presto {

struct NodeStep {
  const StepDescription& described;
  ProbeProgram probe;
  Request request;
  LaunchAnswer helper;
  Environment submitted;              // with the variables of a cluster's env file on top
  std::map<int, Descriptor> outputs;  // each task's standard output, in a recorded step
  WorkersContainer container;
};

class SlurmNode : public NodeServices {
 public:
  explicit SlurmNode(const NodeStep& step) : step_(step) {}

  Plan prepare(const std::vector<std::string>& tasks, bool node_address) override;
  void pass_over_nvlink() override { may_try_nvlink_ = false; }
  bool could_take_node_address(const Plan& plan) override;
  void follow_routes(Plan& plan,
                     const std::function<std::vector<std::string>()>& addresses_of_peers) override;
  void start_set_up(const Plan& plan) override;
  std::optional<Findings> await_set_up(const Deadline& deadline) override;
  bool undo_set_up(const Deadline& deadline) override;
  void start_checks(const Plan& plan, bool proof_follows) override;
  NodeReport finish_checks(Plan& plan, const Deadline& deadline) override;
  void start_listening(const Plan& plan, const Round& round) override;
  ProofNode await_listening(const Deadline& deadline, Findings& faults) override;
  NodeResult try_legs(const Round& round, const ProofNode& target, const ProofNode& source) override;
  void dismiss_probes() override;
  void end_probes() override;
  std::optional<Findings> write_run_folder(const StepRecord& record, const Proof& proof,
                                           const Deadline& deadline) override;
  std::vector<Environment> release_workers(const Plan& plan) override;
  void tell_user(const std::string& lines) override;

 private:
  Plan prepare_with(bool node_address, const Environment& user) const;
  Worker worker_in(const Plan& plan, const Slot& slot) const;
  Environment users_values() const;
  const Environment& first_environment() const { return tasks_.front().environment; }
  std::string command_of(int slot) const;
  Settings config_for_probes(const Plan& plan) const;
  void note_counters(const Plan& plan) const;

  const NodeStep& step_;
  std::vector<TaskDescription> tasks_;
  Grant grant_;
  bool may_try_nvlink_ = true;
  Settings config_;
  std::uint64_t coordinator_bytes_ = 0;  // taken out of the slots
  std::optional<PeerRoutes> routes_;
  std::vector<WorkerSetup> setups_;                  // by slot; each is its thread's until that has ended
  std::vector<std::future<void>> setups_under_way_;  // the same
  std::string ucx_version_;
  bool file_system_hangs_ = false;
  std::optional<ProbeSession> checks_;
  std::optional<ProofSession> proof_;
};

}  // namespace presto
