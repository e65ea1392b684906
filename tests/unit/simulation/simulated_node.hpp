// A node whose tasks and leader run the product's protocol, on made-up probes and a made-up file system.
#pragma once

#include "common/launch/task_loop.hpp"
#include "tests/unit/simulation/scenario.hpp"
#include "tests/unit/simulation/simulated_slurm.hpp"

namespace presto::test {

// What a node's processes do to the rest of the step.
struct StepEvents {
  std::function<void(int node)> reach_point;
  std::function<void(int node, const std::string& lines)> print;
  std::function<void(int node, Outcome outcome)> end_task;
};

class SimulatedNode : private NodeServices, private TaskMail {
 public:
  SimulatedNode(const Scenario& scenario, int node, SimulatedSlurm& slurm, const StepEvents& events);
  ~SimulatedNode() override;

  void start_tasks(Time delay);
  void kill_all();
  void suffer(const Fault& fault);  // in whatever parts the node has

 private:
  class Task;

  void reach_point();
  void start_leader(int parent_slot, const Deadline& tasks_arrive);
  void end_leader(LeaderEnd end);
  void strike_leader();
  bool await_time(const Time& ready, Time work, const Deadline& deadline);
  Findings await_probe(const Deadline& deadline);

  void post(int slot, const TaskOrder& order) override;
  std::optional<std::string> await(int slot, const Deadline& deadline) override;
  bool has_read_all(int slot) override;
  void show_alive() override { ++signs_of_life_; }
  void kill(int slot) override;

  Plan prepare(const std::vector<std::string>& views, bool node_address) override;
  bool could_take_node_address(const Plan& /*plan*/) override { return true; }
  void follow_routes(Plan& plan,
                     const std::function<std::vector<std::string>()>& addresses_of_peers) override;
  void start_checks(const Plan& /*plan*/, bool /*proof_follows*/) override { reach_point(); }
  NodeReport finish_checks(Plan& plan, const Deadline& deadline) override;
  void start_listening(const Plan& plan, const Round& round) override;
  ProofNode await_listening(const Deadline& deadline, Findings& faults) override;
  NodeResult try_legs(const Round& round, const ProofNode& target, const ProofNode& source) override;
  void dismiss_probes() override { reach_point(); }
  void end_probes() override { reach_point(); }
  std::optional<Findings> write_run_folder(const StepRecord& record, const Proof& proof,
                                           const Deadline& deadline) override;
  std::vector<int> connect_to_slurmds(const std::vector<std::string>& addresses) override;
  std::vector<std::string> node_names() override;
  void tell_user(const std::string& lines) override;

  const Scenario& scenario_;
  int node_;
  SimulatedSlurm& slurm_;
  VirtualTime& time_;
  const StepEvents& events_;
  VirtualTime::Process*& leader_;
  SimulatedExchange exchange_;
  std::vector<std::unique_ptr<Task>> tasks_;
  int leaders_parent_ = -1;
  std::optional<LeaderEnd> leader_end_;
  std::optional<Fault> leaders_fault_;
  unsigned signs_of_life_ = 0;
  Time probe_ready_{0};
  Time file_system_ready_{0};
  bool probe_is_dead_ = false;
  bool checks_fail_ = false;
  bool has_node_address_ = false;
  ProofNode contact_;
};

}  // namespace presto::test
