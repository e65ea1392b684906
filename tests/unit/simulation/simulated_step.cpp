// Strikes the fault, and does what srun does besides PMI2: it prints, watches, and kills the step.
#include <cerrno>

#include "common/base/strings.hpp"
#include "common/launch/signs.hpp"
#include "tests/unit/simulation/simulated_node.hpp"

namespace presto::test {
namespace {

using namespace std::chrono_literals;

// After it has been told to end the step, srun waits this long for nodes that do not answer.
constexpr Time kill_wait = 32s;

class SimulatedStep {
 public:
  explicit SimulatedStep(const Scenario& scenario)
      : scenario_(scenario), fault_(scenario.fault), slurm_(time_, scenario.nodes, scenario.seed) {}

  Ending run();

 private:
  void strike();
  void reach_point(int node);
  void print(int node, const std::string& lines);
  void end_task(int node, Outcome outcome);
  void when_srun_hears_from(int node, const std::function<void()>& event);
  void watch();
  void kill_step();

  const Scenario& scenario_;
  const Fault& fault_;
  VirtualTime time_;
  SimulatedSlurm slurm_;
  StepEvents events_{[this](int node) { reach_point(node); },
                     [this](int node, const std::string& lines) { print(node, lines); },
                     [this](int node, Outcome outcome) { end_task(node, outcome); }};
  std::deque<SimulatedNode> nodes_;
  Ending ending_;
  int tasks_ended_ = 0;
  Time struck_{0};
  Time srun_ends_ = for_ever;
};

void SimulatedStep::strike() {
  ending_.fault_struck = true;
  ending_.fences_before_fault = slurm_.fences;
  struck_ = time_.now();
  SlurmHost& host = slurm_.hosts[fault_.node];
  const Part part = fault_.part;
  if (part == Part::node || part == Part::slurmstepd) slurm_.stop_slurmstepd(fault_.node, fault_.lasts);
  if (part == Part::node || part == Part::slurmd) {
    host.slurmd_away_until = struck_ + fault_.lasts;
    host.slurmd_errno = !fault_.dies ? EBUSY : part == Part::node ? ETIMEDOUT : ECONNREFUSED;
  }
  if (part == Part::srun && fault_.dies) slurm_.srun_is_dead = true;
  if (part == Part::srun && !fault_.dies) slurm_.stop_srun(fault_.lasts);
  if (part == Part::suspension) VirtualTime::suspend_all(fault_.lasts);
  if (part == Part::prolog) {
    time_.after(250ms, [this] { slurm_.names[sign_nodes_awaited] = "1"; });
    time_.after(fault_.lasts + 250ms, [this] { slurm_.names[sign_all_begun] = "1"; });
  }
  for (int node = 0; node < scenario_.nodes; ++node) {
    if (node == fault_.node || part == Part::shared_file_system) nodes_[node].suffer(fault_);
  }
}

void SimulatedStep::reach_point(int node) {
  if (node == fault_.node && ++ending_.points == fault_.point) strike();
}

void SimulatedStep::when_srun_hears_from(int node, const std::function<void()>& event) {
  const Time heard =
      std::max({time_.now(), slurm_.hosts[node].slurmstepd_stopped_until, slurm_.srun_stopped_until});
  time_.after(heard - time_.now(), [=, this] {
    if (!slurm_.srun_is_dead && time_.now() < srun_ends_) event();
  });
}

void SimulatedStep::print(int node, const std::string& lines) {
  for (const std::string& line : split(lines, '\n')) {
    const ErrorTold error{line, time_.now() - std::max(struck_, slurm_.last_fence)};
    if (line.starts_with("presto: error"))
      when_srun_hears_from(node, [=, this] { ending_.errors.push_back(error); });
  }
}

void SimulatedStep::end_task(int node, Outcome outcome) {
  ++tasks_ended_;
  if (outcome == Outcome::start) ++ending_.workers_started[node];
  if (outcome == Outcome::fail) when_srun_hears_from(node, [this] { kill_step(); });
}

// The signal goes by way of slurmd and slurmstepd.
void SimulatedStep::kill_step() {
  if (std::exchange(ending_.step_killed, true)) return;
  for (int node = 0; node < scenario_.nodes; ++node) {
    const SlurmHost& host = slurm_.hosts[node];
    const Time arrives = std::max({time_.now(), host.slurmd_away_until, host.slurmstepd_stopped_until});
    time_.after(arrives - time_.now() + 10 * slurm_.latency(), [this, node] { nodes_[node].kill_all(); });
  }
}

void SimulatedStep::watch() {
  if (tasks_ended_ == scenario_.nodes * scenario_.slots) return;
  if (!slurm_.names.contains(sign_step_abandoned) || time_.now() < slurm_.srun_stopped_until)
    return time_.after(250ms, [this] { watch(); });
  srun_ends_ = time_.now() + kill_wait;
  kill_step();
}

Ending SimulatedStep::run() {
  ending_.workers_started.resize(static_cast<std::size_t>(scenario_.nodes));
  for (int node = 0; node < scenario_.nodes; ++node) {
    const bool runs_prolog = fault_.part == Part::prolog && node == fault_.node;
    nodes_.emplace_back(scenario_, node, slurm_, events_)
        .start_tasks(runs_prolog ? fault_.lasts : 10 * slurm_.latency());
  }
  if (fault_.point == 0) strike();
  watch();
  const Time delay = fault_.lasts < for_ever && fault_.part != Part::suspension ? fault_.lasts : 0s;
  ending_.processes_left = time_.run(delay + 4 * scenario_.request.timeout + 90s);
  ending_.fences = slurm_.fences;
  return ending_;
}

}  // namespace

Ending simulate(const Scenario& scenario) {
  return SimulatedStep(scenario).run();
}

}  // namespace presto::test
