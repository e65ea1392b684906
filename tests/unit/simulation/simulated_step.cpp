// Puts a step together and strikes its fault.
#include "tests/unit/simulation/simulated_node.hpp"

namespace presto::test {
namespace {

using namespace std::chrono_literals;

class SimulatedStep {
 public:
  explicit SimulatedStep(const Scenario& scenario)
      : scenario_(scenario), fault_(scenario.fault), srun_(scenario, time_, ending_) {}

  Ending run();

 private:
  void strike();
  void suspend_job();
  void begin_node(int node);

  const Scenario& scenario_;
  const Fault& fault_;
  VirtualTime time_;
  Ending ending_;
  SimulatedSrun srun_;
  std::deque<SimulatedNode> nodes_;
};

// srun's clock runs on meanwhile.
void SimulatedStep::suspend_job() {
  srun_.serve();
  srun_.is_job_suspended = true;
  for (Time passed{0}; passed < fault_.lasts; passed += 250ms) {
    VirtualTime::suspend_all(250ms);
    srun_.serve();
  }
  srun_.is_job_suspended = false;
}

void SimulatedStep::strike() {
  ending_.fault_struck = true;
  ending_.rounds_before_fault = ending_.rounds;
  srun_.note_progress();
  const Time over = time_.now() + fault_.lasts;
  const Part part = fault_.part;
  if (part == Part::node || part == Part::slurmstepd) srun_.slurmstepd_stopped_until[fault_.node] = over;
  if (part == Part::srun && fault_.dies) srun_.die();
  if (part == Part::srun && !fault_.dies) srun_.stopped_until = over;
  if (part == Part::suspension) time_.after({}, [this] { suspend_job(); });
  for (int node = 0; node < scenario_.nodes; ++node) {
    if (node == fault_.node || part == Part::shared_file_system) nodes_[node].suffer(fault_);
  }
}

void SimulatedStep::begin_node(int node) {
  const Part part = node == fault_.node ? fault_.part : Part::none;
  const Time prolog = part == Part::prolog ? fault_.lasts : 10 * srun_.latency();
  const bool has_plugin = part != Part::plugin;
  time_.after(prolog, [=, this] {
    srun_.forked_nodes.insert(simulated_name(node));
    if (has_plugin) srun_.send_to_srun(srun_.connect(node, to_srun::greet, nullptr), std::nullopt);
  });
  if (has_plugin) nodes_[node].start_tasks(prolog + (part == Part::image ? fault_.lasts : 0s));
}

Ending SimulatedStep::run() {
  ending_.workers_started.resize(static_cast<std::size_t>(scenario_.nodes));
  srun_.kill_node = [this](int node) { nodes_[node].kill_all(); };
  for (int node = 0; node < scenario_.nodes; ++node) {
    const auto reach_point = [this, node] {
      if (node == fault_.node && ++ending_.points == fault_.point) strike();
    };
    nodes_.emplace_back(scenario_, node, srun_, ending_.workers_started[node], reach_point);
    begin_node(node);
  }
  if (fault_.point == 0) strike();
  const Time delay = fault_.lasts < for_ever && fault_.part != Part::suspension ? fault_.lasts : 0s;
  ending_.processes_left = time_.run(delay + 4 * scenario_.request.timeout + 90s);
  return ending_;
}

}  // namespace

Ending simulate(const Scenario& scenario) {
  return SimulatedStep(scenario).run();
}

}  // namespace presto::test
