#include "tests/unit/simulation/simulated_node.hpp"

#include "common/base/format.hpp"
#include "common/step/verdict.hpp"

namespace presto::test {
namespace {

std::string simulated_name(int node) {
  return text("n{}", node + 1);
}

// An address tells its node.
std::string simulated_address(int node, bool is_node_address) {
  return text("10.{}.{}.{}", is_node_address ? 1 : 2, node / 256, node % 256);
}

int node_at(const std::string& address) {
  return 256 * std::stoi(address.substr(5)) + std::stoi(address.substr(address.rfind('.') + 1));
}

// The real mailboxes would overwrite a third.
template <typename Message>
void put_in_mailbox(std::deque<Message>& mailbox, const Message& message) {
  if (mailbox.size() == 2) throw std::logic_error("a mailbox overflows");
  mailbox.push_back(message);
}

template <typename Message>
std::optional<Message> take_from_mailbox(VirtualTime& time, std::deque<Message>& mailbox,
                                         const Deadline& deadline) {
  if (!time.wait([&] { return !mailbox.empty(); }, deadline)) return std::nullopt;
  std::optional<Message> message = std::move(mailbox.front());
  mailbox.pop_front();
  return message;
}

}  // namespace

class SimulatedNode::Task : public TaskServices {
 public:
  Task(SimulatedNode& node, int slot) : node_(node), slot_(slot) {}

  void run() { end(follow_leader(slot_, node_.scenario_.request.timeout, "view", *this).outcome); }
  void end(Outcome outcome) {
    if (std::exchange(has_ended, true)) return;
    node_.time_.kill(process);
    if (node_.leaders_parent_ == slot_) node_.time_.kill(node_.leader_);
    node_.events_.end_task(node_.node_, outcome);
  }

  void answer(const std::string& message) override {
    node_.reach_point();
    put_in_mailbox(answers, message);
    node_.time_.wake(node_.leader_);
  }
  std::optional<TaskOrder> await_order(const Deadline& deadline) override {
    return take_from_mailbox(node_.time_, orders, deadline);
  }
  unsigned leader_signs_of_life() override { return node_.signs_of_life_; }
  bool start_leader(const Deadline& tasks_arrive) override {
    if (node_.leaders_parent_ >= 0) return false;
    node_.start_leader(slot_, tasks_arrive);
    return true;
  }
  std::optional<LeaderEnd> await_leader(const Deadline& deadline) override {
    node_.time_.wait([&] { return node_.leader_end_.has_value(); }, deadline);
    return node_.leader_end_;
  }
  Findings set_up(const TaskOrder& /*order*/) override {
    node_.reach_point();
    use_file_system();
    return {};
  }
  void undo_set_up() override { use_file_system(); }
  void tell_user(const Finding& finding) override {
    node_.tell_user(render_findings(at_node({finding}, simulated_name(node_.node_))));
  }

  VirtualTime::Process* process = nullptr;
  std::deque<TaskOrder> orders;
  std::deque<std::string> answers;
  bool has_ended = false;

 private:
  void use_file_system() {
    if (node_.scenario_.request.run_folder.empty()) return;
    node_.time_.freeze(process, node_.file_system_ready_ - node_.time_.now());
    node_.time_.take_signals();
  }

  SimulatedNode& node_;
  int slot_;
};

SimulatedNode::SimulatedNode(const Scenario& scenario, int node, SimulatedSlurm& slurm,
                             const StepEvents& events)
    : scenario_(scenario),
      node_(node),
      slurm_(slurm),
      time_(slurm.time),
      events_(events),
      leader_(slurm.hosts[node].leader),
      exchange_(slurm, node, [this] { reach_point(); }) {
  for (int slot = 0; slot < scenario.slots; ++slot) tasks_.push_back(std::make_unique<Task>(*this, slot));
}

SimulatedNode::~SimulatedNode() = default;

void SimulatedNode::start_tasks(Time delay) {
  for (const std::unique_ptr<Task>& task : tasks_) {
    task->process = time_.spawn([&task, this, start = delay + slurm_.latency()] {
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
    time_.freeze(tasks_[slot]->process, fault.lasts);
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
  events_.reach_point(node_);
  time_.take_signals();
}

void SimulatedNode::strike_leader() {
  if (leader_ == nullptr || !leaders_fault_) return;
  time_.freeze(leader_, leaders_fault_->lasts);
  if (leaders_fault_->dies) end_leader({.death = "was killed"});
}

void SimulatedNode::end_leader(LeaderEnd end) {
  if (!leader_end_) leader_end_ = std::move(end);
  time_.kill(leader_);
  time_.wake(tasks_[leaders_parent_]->process);
}

void SimulatedNode::start_leader(int parent_slot, const Deadline& tasks_arrive) {
  leaders_parent_ = parent_slot;
  leader_ = time_.spawn([=, this] {
    const LaunchPlace place{.request = scenario_.request,
                            .node_name = simulated_name(node_),
                            .node = node_,
                            .nodes = scenario_.nodes,
                            .slots = scenario_.slots,
                            .workers = scenario_.nodes * scenario_.slots,
                            .tasks_arrive = tasks_arrive};
    const Outcome outcome = lead_node(place, &exchange_, *this, *this);
    time_.take_signals();
    end_leader({outcome});
  });
  strike_leader();
}

void SimulatedNode::post(int slot, const TaskOrder& order) {
  reach_point();
  put_in_mailbox(tasks_.at(slot)->orders, order);
  time_.wake(tasks_[slot]->process);
}

std::optional<std::string> SimulatedNode::await(int slot, const Deadline& deadline) {
  return take_from_mailbox(time_, tasks_.at(slot)->answers, deadline);
}

bool SimulatedNode::has_read_all(int slot) {
  return tasks_.at(slot)->orders.empty();
}

// As where the task is stuck in the kernel, so that the protocol cannot count on it.
void SimulatedNode::kill(int slot) {
  reach_point();
  if (scenario_.seed % 2 == 0) tasks_.at(slot)->end(Outcome::fail);
}

// False if something that is `ready` at that time and then takes up to `work` does not end by the deadline.
bool SimulatedNode::await_time(const Time& ready, Time work, const Deadline& deadline) {
  reach_point();
  const Time takes = std::max(ready - time_.now(), Time(0)) + work * slurm_.dice.from(1, 100) / 100;
  const Time left = std::chrono::milliseconds(deadline.milliseconds_left());
  time_.sleep(std::min(takes, left));
  return takes <= left || ready + work < time_.now();
}

Findings SimulatedNode::await_probe(const Deadline& deadline) {
  if (probe_is_dead_) return {make_finding(Code::probe_crashed, "the probe died", "Read dmesg.")};
  if (await_time(probe_ready_, Time(scenario_.request.timeout) / 30, deadline)) return {};
  return {make_finding(Code::probe_hung, "the probe hung", "Read dmesg.")};
}

Plan SimulatedNode::prepare(const std::vector<std::string>& views, bool node_address) {
  reach_point();
  has_node_address_ = node_address;
  Plan plan{.fabric = scenario_.request.fabric};
  for (int slot = 0; slot < std::ssize(views); ++slot) {
    plan.slots.push_back(
        {.index = slot, .address = simulated_address(node_, node_address), .http_port = 10000 + 10 * slot});
  }
  return plan;
}

// On real nodes these reads are spread over the whole step.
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
  if (await_time(file_system_ready_, Time(scenario_.request.timeout) / 30, deadline)) return Findings{};
  return std::nullopt;
}

std::vector<int> SimulatedNode::connect_to_slurmds(const std::vector<std::string>& addresses) {
  std::vector<int> failures;
  for (const std::string& address : addresses) {
    const SlurmHost& host = slurm_.hosts.at(address == "127.0.0.1" ? node_ : node_at(address));
    failures.push_back(time_.now() < host.slurmd_away_until ? host.slurmd_errno : 0);
  }
  time_.sleep(std::chrono::milliseconds(std::ranges::count(failures, 0) < std::ssize(failures) ? 1500 : 1));
  return failures;
}

std::vector<std::string> SimulatedNode::node_names() {
  std::vector<std::string> names;
  for (int node = 0; node < scenario_.nodes; ++node) names.push_back(simulated_name(node));
  return names;
}

void SimulatedNode::tell_user(const std::string& lines) {
  reach_point();
  events_.print(node_, lines);
}

}  // namespace presto::test
