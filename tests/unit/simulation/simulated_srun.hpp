// A srun that runs the product's relay, and the links between the processes of a simulated step.
#pragma once

#include <deque>

#include "common/messaging/relay.hpp"
#include "tests/fixtures/seeded_dice.hpp"
#include "tests/unit/simulation/scenario.hpp"

namespace presto::test {

class SimulatedLink : public MessageLink {
 public:
  explicit SimulatedLink(VirtualTime& time) : time_(time) {}

  void send(const Message& message) override { deliver(message); }
  std::optional<Message> receive(const Deadline& deadline) override;
  bool has_ended() const override { return is_closed_ && inbox_.empty(); }

  // For the other end.
  void arrive(Message message);
  void close();

  std::function<void(const Message&)> deliver;
  VirtualTime::Process* reader = nullptr;

 private:
  VirtualTime& time_;
  std::deque<Message> inbox_;
  bool is_closed_ = false;
};

class SimulatedSrun : private RelayHost {
 public:
  SimulatedSrun(const Scenario& scenario, VirtualTime& clock, Ending& ending);

  // A new connection, which has shown the secret. `link` may be null for one that reads nothing.
  int connect(int node, const char* role, SimulatedLink* link);
  void send_to_srun(int peer, std::optional<Message> message);  // nothing closes it

  // By way of the node's slurmstepd.
  void print_for(int node, const std::string& lines);
  void end_task(int node, bool has_failed);

  void serve();
  void die();
  void note_progress() { last_progress_ = time.now(); }
  Time latency() { return Time(dice.from(50, 2000)); }

  VirtualTime& time;
  SeededDice dice;
  Time stopped_until{0};
  std::vector<Time> slurmstepd_stopped_until;
  std::set<std::string> forked_nodes;
  bool is_job_suspended = false;
  std::function<void(int node)> kill_node;

 private:
  void send(int peer, const SharedFrame& frame) override;
  void tell_user(const std::string& lines) override;
  void end_step() override;
  bool all_tasks_forked() override { return std::ssize(forked_nodes) == scenario_.nodes; }
  std::set<std::string> nodes_with_tasks() override { return forked_nodes; }
  std::vector<std::string> node_names(const std::string& host_list) override;
  bool job_is_suspended() override { return is_job_suspended; }

  void when_heard_from(int node, const std::function<void()>& event);
  void tick();
  void kill_step();
  void exit();

  const Scenario& scenario_;
  Ending& ending_;
  Relay relay_;
  std::vector<SimulatedLink*> links_;  // by peer
  std::deque<std::pair<int, std::optional<Message>>> inbox_;
  SharedFrame last_frame_;
  Message last_message_;
  Time last_progress_{0};
  int tasks_ended_ = 0;
  bool is_dead_ = false;
};

std::string simulated_name(int node);

}  // namespace presto::test
