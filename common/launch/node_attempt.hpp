#pragma once

#include "common/launch/leader.hpp"

namespace presto {

// One node's own work for a launch: to plan, to set up its tasks, to check, and to listen for the proof. No
// call throws or outlasts two thirds of the timeout. A fault goes into the report, and the steps after it do
// nothing.
class NodeAttempt {
 public:
  NodeAttempt(const LaunchPlace& place, LocalTasks& tasks, NodeServices& services)
      : place_(place), tasks_(tasks), services_(services) {}

  // Plans, and sets the tasks and the checks going. A second call begins anew.
  void begin(bool node_address, bool proof_follows);

  void follow_routes(const std::function<std::vector<std::string>()>& addresses_of_peers);

  // Waits for the tasks and the checks. With a round, the slots listen for it afterwards.
  void finish(const std::optional<Round>& first_round);

  void listen_anew(const Round& round);
  NodeResult try_legs(const Round& round, const ProofNode& target, const ProofNode& source);

  const Plan& plan() const { return plan_; }
  const NodeReport& report() const { return report_; }
  const ProofNode& contact() const { return contact_; }
  bool has_fault() const { return has_error(report_.findings); }
  bool could_take_node_address() const { return could_take_node_address_; }

 private:
  template <typename Work>
  void keep_fault_of(Work work, Findings& findings);
  Deadline work_deadline() const;

  const LaunchPlace& place_;
  LocalTasks& tasks_;
  NodeServices& services_;
  std::optional<std::vector<std::string>> descriptions_;
  Plan plan_;
  NodeReport report_;
  ProofNode contact_;
  Findings listening_faults_;
  bool is_under_way_ = false;
  bool could_take_node_address_ = false;
};

}  // namespace presto
