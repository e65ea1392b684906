// The launch protocol's node, inside a step of Slurm's: the real planner, probes and run folder.
#pragma once

#include "common/launch/node_services.hpp"
#include "common/model/route.hpp"
#include "common/probing/proof_session.hpp"
#include "spank/node/task.hpp"

namespace presto {

class SlurmNode : public NodeServices {
 public:
  // `task` is the one that the leader was forked from.
  explicit SlurmNode(const Task& task) : task_(task), step_(task.step) {}

  Plan prepare(const std::vector<std::string>& views, bool node_address) override;
  bool could_take_node_address(const Plan& plan) override;
  void follow_routes(Plan& plan,
                     const std::function<std::vector<std::string>()>& addresses_of_peers) override;
  void start_checks(const Plan& plan, bool proof_follows) override;
  NodeReport finish_checks(Plan& plan, const Deadline& deadline) override;
  void start_listening(const Plan& plan, const Round& round) override;
  ProofNode await_listening(const Deadline& deadline, Findings& faults) override;
  NodeResult try_legs(const Round& round, const ProofNode& target, const ProofNode& source) override;
  void dismiss_probes() override;
  void end_probes() override;
  std::optional<Findings> write_run_folder(const StepRecord& record, const Proof& proof,
                                           const Deadline& deadline) override;
  std::vector<int> connect_to_slurmds(const std::vector<std::string>& addresses) override;
  std::vector<std::string> node_names() override;
  void tell_user(const std::string& lines) override;

 private:
  Plan prepare_with(bool node_address, const Environment& user) const;

  const Task& task_;
  const Step& step_;
  Grant grant_;
  std::uint64_t coordinator_bytes_ = 0;  // taken out of the slots
  std::optional<PeerRoutes> routes_;
  std::optional<ProbeSession> checks_;
  std::optional<ProofSession> proof_;
};

}  // namespace presto
