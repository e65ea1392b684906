#include "tests/unit/simulation/simulated_node.hpp"

#include "common/base/format.hpp"
#include "common/step/verdict.hpp"

namespace presto::test {
namespace {

std::string simulated_address(int node, bool is_node_address) {
  return text("10.{}.{}.{}", is_node_address ? 1 : 2, node / 256, node % 256);
}

}  // namespace

class SimulatedNode::Task : public TaskServices {
 public:
  Task(SimulatedNode& node, int slot)
      : own_end(node.time_), leaders_end(node.time_), node_(node), slot_(slot) {
    own_end.deliver = [this](const Message& message) {
      node_.reach_point();
      leaders_end.arrive(message);
    };
  }

  void run() {
    has_come = true;
    own_end.send({"description"});
    end(follow_leader(slot_, node_.scenario_.request.timeout, own_end, *this).outcome);
  }

  // A worker ends as soon as it has started.
  void end(Outcome outcome) {
    if (std::exchange(has_ended, true)) return;
    node_.time_.kill(own_end.reader);
    if (node_.leaders_parent_ == slot_) node_.end_leader({.death = "was killed"});
    if (outcome == Outcome::start) ++node_.workers_started_;
    node_.srun_.end_task(node_.node_, outcome != Outcome::start && outcome != Outcome::withdraw);
  }

  bool start_leader() override {
    if (node_.leaders_parent_ >= 0) return false;
    node_.start_leader(slot_);
    return true;
  }
  std::optional<LeaderEnd> await_leader(const Deadline& deadline) override {
    node_.time_.wait([&] { return node_.leader_end_.has_value(); }, deadline);
    return node_.leader_end_;
  }
  Findings bind(const IdSet& /*cpus*/, const IdSet& /*numa_nodes*/) override { return {}; }
  void tell_user(Finding finding) override {
    node_.tell_user(render_findings(at_node({std::move(finding)}, simulated_name(node_.node_))));
  }

  SimulatedLink own_end;
  SimulatedLink leaders_end;
  bool has_come = false;
  bool has_ended = false;

 private:
  SimulatedNode& node_;
  int slot_;
};

SimulatedNode::SimulatedNode(const Scenario& scenario, int node, SimulatedSrun& srun, int& workers_started,
                             std::function<void()> on_point)
    : scenario_(scenario),
      node_(node),
      srun_(srun),
      time_(srun.time),
      workers_started_(workers_started),
      on_point_(std::move(on_point)),
      to_srun_(srun.time) {
  for (int slot = 0; slot < scenario.slots; ++slot) tasks_.push_back(std::make_unique<Task>(*this, slot));
  to_srun_.deliver = [this](const Message& message) {
    reach_point();
    srun_.send_to_srun(peer_, message);
  };
}

SimulatedNode::~SimulatedNode() = default;

void SimulatedNode::start_tasks(Time delay) {
  for (const std::unique_ptr<Task>& task : tasks_) {
    task->own_end.reader = time_.spawn([&task, this, start = delay + srun_.latency()] {
      time_.sleep(start);
      task->run();
    });
  }
}

void SimulatedNode::kill_all() {
  for (const std::unique_ptr<Task>& task : tasks_) task->end(Outcome::fail);
}

void SimulatedNode::suffer(const Fault& fault) {
  const bool is_whole_node = fault.part == Part::node;
  for (int slot = 0; slot < scenario_.slots; ++slot) {
    if (!is_whole_node && (fault.part != Part::task || slot != fault.slot)) continue;
    time_.freeze(tasks_[slot]->own_end.reader, fault.lasts);
    if (fault.dies && !is_whole_node) tasks_[slot]->end(Outcome::fail);
  }
  if (is_whole_node) time_.freeze(leader_, fault.lasts);
  if (fault.part == Part::leader) leaders_fault_ = fault;
  strike_leader();
  if (is_whole_node || (fault.part == Part::probe && !fault.dies)) probe_ready_ = time_.now() + fault.lasts;
  if (fault.part == Part::file_system || fault.part == Part::shared_file_system)
    file_system_ready_ = time_.now() + fault.lasts;
  probe_is_dead_ = fault.part == Part::probe && fault.dies;
  checks_fail_ = fault.part == Part::checks;
}

void SimulatedNode::reach_point() {
  time_.take_signals();
  on_point_();
  time_.take_signals();
}

void SimulatedNode::strike_leader() {
  if (leader_ == nullptr || !leaders_fault_) return;
  time_.freeze(leader_, leaders_fault_->lasts);
  if (leaders_fault_->dies) end_leader({.death = "was killed"});
}

void SimulatedNode::end_leader(LeaderEnd end) {
  if (leader_end_) return;
  leader_end_ = std::move(end);
  time_.kill(leader_);
  if (peer_ >= 0) srun_.send_to_srun(peer_, std::nullopt);
  for (const std::unique_ptr<Task>& task : tasks_) {
    if (task->has_come) task->own_end.close();
  }
}

void SimulatedNode::start_leader(int parent_slot) {
  leaders_parent_ = parent_slot;
  to_srun_.reader = leader_ = time_.spawn([=, this] {
    const LaunchPlace place{.request = scenario_.request,
                            .node_name = simulated_name(node_),
                            .node = node_,
                            .nodes = scenario_.nodes,
                            .slots = scenario_.slots,
                            .is_late = parent_slot != 0};
    peer_ = srun_.connect(node_, to_srun::lead, &to_srun_);
    const Outcome outcome = lead_node(place, to_srun_, *this, *this);
    time_.take_signals();
    end_leader({outcome});
  });
  for (const std::unique_ptr<Task>& task : tasks_) task->leaders_end.reader = leader_;
  strike_leader();
}

void SimulatedNode::post(int slot, const Message& order) {
  if (order[0] != task_order::alive) reach_point();
  if (tasks_.at(slot)->has_come) tasks_[slot]->own_end.arrive(order);
}

std::optional<Message> SimulatedNode::await(int slot, const Deadline& deadline) {
  return tasks_.at(slot)->leaders_end.receive(deadline);
}

// False if something that is `ready` at that time and then takes up to `work` does not end by the deadline.
bool SimulatedNode::await_time(const Time& ready, Time work, const Deadline& deadline) {
  reach_point();
  const Time takes = std::max(ready - time_.now(), Time(0)) + work * srun_.dice.from(1, 100) / 100;
  const Time left = std::chrono::milliseconds(deadline.milliseconds_left());
  time_.sleep(std::min(takes, left));
  return takes <= left || ready + work < time_.now();
}

bool SimulatedNode::await_file_system(const Deadline& deadline) {
  return scenario_.request.run_folder.empty() ||
         await_time(file_system_ready_, Time(scenario_.request.timeout) / 60, deadline);
}

std::optional<Findings> SimulatedNode::await_set_up(const Deadline& deadline) {
  return await_file_system(deadline) ? std::optional(Findings{}) : std::nullopt;
}

Findings SimulatedNode::await_probe(const Deadline& deadline) {
  if (probe_is_dead_) return {make_finding(Code::probe_crashed, "the probe died", "Read dmesg.")};
  if (await_time(probe_ready_, Time(scenario_.request.timeout) / 30, deadline)) return {};
  return {make_finding(Code::probe_hung, "the probe hung", "Read dmesg.")};
}

Plan SimulatedNode::prepare(const std::vector<std::string>& tasks, bool node_address) {
  reach_point();
  has_node_address_ = node_address;
  Plan plan{.fabric = scenario_.request.fabric};
  for (int slot = 0; slot < std::ssize(tasks); ++slot) {
    plan.slots.push_back(
        {.index = slot, .address = simulated_address(node_, node_address), .http_port = 10000 + 10 * slot});
  }
  return plan;
}

// Only some ask, which keeps a large step quick.
void SimulatedNode::follow_routes(Plan& /*plan*/,
                                  const std::function<std::vector<std::string>()>& addresses_of_peers) {
  if (node_ < 4) addresses_of_peers();
}

NodeReport SimulatedNode::finish_checks(Plan& plan, const Deadline& deadline) {
  NodeReport report{.node = {.name = simulated_name(node_)}, .fabric = plan.fabric};
  if (plan.fabric != Fabric::off) report.findings = await_probe(deadline);
  if (checks_fail_) report.findings += make_finding(Code::memlock_low, Severity::error, "low", "Raise it.");
  for (const Slot& slot : plan.slots)
    report.workers.push_back({.node = report.node.name, .fabric = plan.fabric, .slot = slot});
  return report;
}

void SimulatedNode::start_listening(const Plan& plan, const Round& /*round*/) {
  reach_point();
  contact_ = proof_node_of(simulated_name(node_), plan.fabric, plan.slots);
}

ProofNode SimulatedNode::await_listening(const Deadline& deadline, Findings& faults) {
  faults += await_probe(deadline);
  return has_error(faults) ? ProofNode{.name = contact_.name} : contact_;
}

NodeResult SimulatedNode::try_legs(const Round& round, const ProofNode& target, const ProofNode& /*source*/) {
  NodeResult result{.faults =
                        await_probe(Deadline(std::chrono::milliseconds(scenario_.request.timeout) / 2))};
  const bool arrives = scenario_.fault.part != Part::addresses || has_node_address_;
  for (const Leg& leg : legs_between(contact_, target, round)) {
    result.legs.push_back({leg.from_slot, leg.to_slot,
                           arrives ? LegOutcome::passed : LegOutcome::host_unreachable,
                           leg.timed ? 90.0 : 0});
  }
  return result;
}

std::optional<Findings> SimulatedNode::write_run_folder(const StepRecord& /*record*/, const Proof& /*proof*/,
                                                        const Deadline& deadline) {
  return await_set_up(deadline);
}

std::vector<Environment> SimulatedNode::release_workers(const Plan& plan) {
  reach_point();
  return std::vector<Environment>(plan.slots.size());
}

void SimulatedNode::tell_user(const std::string& lines) {
  reach_point();
  srun_.print_for(node_, lines);
}

}  // namespace presto::test
