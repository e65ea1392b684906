// A node whose tasks and leader run the product's protocol, on made-up probes and a made-up file system.
#pragma once

#include "common/launch/leader.hpp"
#include "tests/unit/simulation/scenario.hpp"
#include "tests/unit/simulation/simulated_srun.hpp"

namespace presto::test {

class SimulatedNode : private NodeServices, private TaskMail {
 public:
  SimulatedNode(const Scenario& scenario, int node, SimulatedSrun& srun, int& workers_started,
                std::function<void()> on_point);
  ~SimulatedNode() override;

  void start_tasks(Time delay);
  void kill_all();
  void suffer(const Fault& fault);  // in whatever parts the node has

 private:
  class Task;

  void reach_point();
  void start_leader(int parent_slot);
  void end_leader(LeaderEnd end);
  void strike_leader();
  bool await_time(const Time& ready, Time work, const Deadline& deadline);
  bool await_file_system(const Deadline& deadline);
  Findings await_probe(const Deadline& deadline);

  void post(int slot, const Message& order) override;
  std::optional<Message> await(int slot, const Deadline& deadline) override;

  Plan prepare(const std::vector<std::string>& tasks, bool node_address) override;
  bool could_take_node_address(const Plan& /*plan*/) override { return true; }
  void follow_routes(Plan& plan,
                     const std::function<std::vector<std::string>()>& addresses_of_peers) override;
  void start_set_up(const Plan& /*plan*/) override { reach_point(); }
  std::optional<Findings> await_set_up(const Deadline& deadline) override;
  bool undo_set_up(const Deadline& deadline) override { return await_file_system(deadline); }
  void start_checks(const Plan& /*plan*/, bool /*proof_follows*/) override { reach_point(); }
  NodeReport finish_checks(Plan& plan, const Deadline& deadline) override;
  void start_listening(const Plan& plan, const Round& round) override;
  ProofNode await_listening(const Deadline& deadline, Findings& faults) override;
  NodeResult try_legs(const Round& round, const ProofNode& target, const ProofNode& source) override;
  void dismiss_probes() override { reach_point(); }
  void end_probes() override { reach_point(); }
  std::optional<Findings> write_run_folder(const StepRecord& record, const Proof& proof,
                                           const Deadline& deadline) override;
  std::vector<Environment> release_workers(const Plan& plan) override;
  void tell_user(const std::string& lines) override;

  const Scenario& scenario_;
  int node_;
  SimulatedSrun& srun_;
  VirtualTime& time_;
  int& workers_started_;
  std::function<void()> on_point_;
  VirtualTime::Process* leader_ = nullptr;
  SimulatedLink to_srun_;
  int peer_ = -1;
  std::vector<std::unique_ptr<Task>> tasks_;
  int leaders_parent_ = -1;
  std::optional<LeaderEnd> leader_end_;
  std::optional<Fault> leaders_fault_;
  Time probe_ready_{0};
  Time file_system_ready_{0};
  bool probe_is_dead_ = false;
  bool checks_fail_ = false;
  bool has_node_address_ = false;
  ProofNode contact_;
};

}  // namespace presto::test
