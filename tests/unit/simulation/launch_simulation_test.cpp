// The launch protocol under seeded faults. PRESTO_SIMULATIONS=100000 tries more than the few hundred of a
// test run.
#include <array>
#include <cstdlib>
#include <numeric>
#include <set>

#include "common/base/format.hpp"
#include "tests/fixtures/seeded_dice.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/simulation/scenario.hpp"

namespace presto::test {
namespace {

using namespace std::chrono_literals;

Scenario sound_launch(int nodes, int slots, std::chrono::seconds timeout = 6s) {
  return {.nodes = nodes, .slots = slots, .request = {.fabric = Fabric::tcp, .timeout = timeout}};
}

Scenario with_fault(Scenario scenario, const Fault& fault) {
  scenario.fault = fault;
  return scenario;
}

// Most often close to a deadline, where nodes could come to differ.
Time random_lateness(SeededDice& dice, Time timeout) {
  const Time near_deadline = timeout * dice.pick<int>({6, 8, 12, 13}) / 12 + Time(dice.from(-30000, 30000));
  return dice.pick<Time>({timeout * dice.from(1, 100) / 500, timeout * dice.from(1, 300) / 100,
                          timeout + 100ms * dice.from(0, 150), near_deadline, near_deadline});
}

Scenario random_scenario(unsigned seed) {
  SeededDice dice(seed);
  Scenario scenario = sound_launch(dice.pick<int>({1, 2, 2, 3, 3, 4, 5, 5, 6, 7}), dice.from(1, 3),
                                   dice.pick<std::chrono::seconds>({2s, 6s, 6s, 30s}));
  scenario.seed = seed;
  Request& request = scenario.request;
  request.verify = dice.pick<Verify>({Verify::node, Verify::fabric, Verify::fabric, Verify::mesh});
  if (request.verify == Verify::node && dice.one_in(2)) request.fabric = Fabric::off;

  using enum Part;
  Fault& fault = scenario.fault;
  fault.part =
      dice.pick<Part>({task, task, task, leader, leader, probe, file_system, shared_file_system, node, node,
                       slurmstepd, srun, srun, prolog, image, plugin, suspension, checks});
  if (fault.part == file_system || fault.part == shared_file_system || dice.one_in(2))
    request.run_folder = "/shared/run";
  fault.node = dice.one_in(3) ? 0 : dice.from(0, scenario.nodes - 1);
  fault.slot = dice.from(0, scenario.slots - 1);
  const int rounds = request.verify == Verify::mesh     ? scenario.nodes
                     : request.verify == Verify::fabric ? 2
                                                        : 1;
  fault.point = dice.from(0, 8 * scenario.slots + rounds * (fault.node == 0 ? 16 : 10));
  if (dice.one_in(2) && fault.part != checks) fault.lasts = random_lateness(dice, request.timeout);
  fault.dies = dice.one_in(2) && fault.lasts == for_ever;
  if (fault.part == prolog || fault.part == image || fault.part == suspension)
    fault.lasts = Time(request.timeout) * dice.from(1, 50) / 10;
  if (fault.part == plugin) fault.lasts = for_ever;
  if (fault.part == prolog || fault.part == image || fault.part == plugin) fault.point = 0;
  return scenario;
}

std::string describe(const Scenario& scenario, const Ending& ending) {
  constexpr std::array parts{
      "nothing",    "task",       "leader",   "probe",  "file system", "shared file system",
      "node",       "slurmstepd", "srun",     "prolog", "image",       "plugin",
      "suspension", "checks",     "addresses"};
  const Fault& fault = scenario.fault;
  std::string words = text(
      "seed {}: {} nodes of {} slots, timeout {} s, verify {}; {} of n{} (slot {}) {} for {} ms at point {}, "
      "after {} of {} rounds; killed: {}; started:",
      scenario.seed, scenario.nodes, scenario.slots, scenario.request.timeout.count(),
      static_cast<int>(scenario.request.verify.value_or(Verify::fabric)),
      parts.at(static_cast<std::size_t>(fault.part)), fault.node + 1, fault.slot,
      fault.dies ? "dies" : "hangs", fault.lasts / 1ms, fault.point, ending.rounds_before_fault,
      ending.rounds, ending.step_killed);
  for (const int started : ending.workers_started) words += text(" {}", started);
  for (const ErrorTold& error : ending.errors)
    words += text("\n{} ms: {}", error.since_progress / 1ms, error.line);
  return words;
}

int workers_started(const Ending& ending) {
  return std::reduce(ending.workers_started.begin(), ending.workers_started.end());
}

// Whether `line` is a true account of the fault, and as exact as the nodes can know it.
bool tells_the_cause(const Scenario& scenario, const Ending& ending, const std::string& line) {
  const Fault& fault = scenario.fault;
  const bool names_it = line.starts_with(text("presto: error: n{}:", fault.node + 1));
  const auto is = [&](const char* code) { return line.ends_with(text("[{}]", code)); };
  const auto is_there = [&](const char* code) { return names_it && is(code); };
  const bool is_late = fault.lasts < for_ever;
  switch (fault.part) {
    case Part::task:
      return is_there("task-silent");
    case Part::leader:
      // One that wakes finds its own deadlines passed.
      return is_there("task-silent") || (!fault.dies && is_there("node-silent")) ||
             (is_late && (names_it || is("file-system-hung")));
    case Part::plugin:
      return scenario.nodes == 1 ? is("plugin-absent") : is_there("node-silent");
    case Part::probe:
      return is_there(fault.dies ? "probe-crashed" : "probe-hung");
    case Part::file_system:
    case Part::shared_file_system:
      return is("file-system-hung") && mentions(line, "/shared/run");
    case Part::node:
      // One that is lost right after its greeting looks like one whose tasks hang.
      return is_there("node-silent") || (ending.rounds == 0 && is_there("task-silent")) ||
             (is_late && (names_it || is("file-system-hung")));
    case Part::srun:
      return is("srun-silent");
    case Part::checks:
      return is_there("memlock-low");
    default:
      return false;
  }
}

// No protocol can stop the other nodes once the last round has opened for them.
std::string judge_partial_start(const Scenario& scenario, const Ending& ending) {
  const Fault& fault = scenario.fault;
  if (ending.rounds_before_fault < ending.rounds - 1)
    return "some workers start, though the fault came before the last round";
  // This is like a worker that hangs at its start. The first task goes on after its leader has ended.
  const bool is_unseen =
      fault.lasts == for_ever &&
      (fault.part == Part::node || fault.part == Part::slurmstepd || fault.part == Part::srun ||
       (fault.part == Part::task && fault.slot == 0 && ending.rounds_before_fault == ending.rounds));
  return ending.step_killed || is_unseen ? "" : "some workers start, and the step runs on";
}

// Empty if the launch ended as it should.
std::string judge_ending(const Scenario& scenario, const Ending& ending) {
  const Fault& fault = scenario.fault;
  const Time timeout = scenario.request.timeout;
  const int started = workers_started(ending);
  // With all of itself, a lone node leaves nobody to act.
  const bool has_no_voice = fault.lasts == for_ever && scenario.nodes == 1 && fault.part == Part::node;
  const bool is_srun_gone = fault.part == Part::srun && fault.lasts == for_ever;
  if (ending.processes_left > 0) return "it does not end";
  if (started == scenario.nodes * scenario.slots)
    return ending.errors.empty() && !ending.step_killed ? "" : "all workers start, and the step fails";
  const bool is_harmless = !ending.fault_struck || fault.lasts <= timeout / 5 || fault.part == Part::prolog ||
                           fault.part == Part::image || fault.part == Part::slurmstepd ||
                           fault.part == Part::suspension || fault.part == Part::addresses;
  if (is_harmless) return "a sound step is refused";
  if (started > 0) {
    if (std::string wrong = judge_partial_start(scenario, ending); !wrong.empty() || !ending.step_killed)
      return wrong;
  }
  if (has_no_voice || is_srun_gone) return "";
  if (!ending.step_killed) return "srun does not fail";
  if (!ending.srun_ended) return "srun does not end";
  if (fault.part == Part::task && fault.dies) return ending.errors.empty() ? "" : "Slurm has told it already";
  if (ending.errors.size() != 1) return "the cause is not told once";
  if (!tells_the_cause(scenario, ending, ending.errors[0].line)) return "the cause is wrong";
  const bool only_task_can_tell =
      fault.part == Part::leader &&
      (scenario.nodes == 1 || started > 0 || ending.rounds_before_fault >= ending.rounds - 1);
  const Time allowed =
      (only_task_can_tell ? 2 * timeout + 31s : timeout + (fault.part == Part::plugin ? 11s : 6s)) +
      (fault.lasts < for_ever ? fault.lasts + 8s : 0s);
  return ending.errors[0].since_progress <= allowed ? "" : "the cause is told late";
}

Ending simulate_and_judge(const Scenario& scenario) {
  Ending ending = simulate(scenario);
  const std::string wrong = judge_ending(scenario, ending);
  if (!wrong.empty()) FAIL_CHECK(wrong << "\n" << describe(scenario, ending));
  return ending;
}

std::string only_error_of(const Scenario& scenario) {
  const Ending ending = simulate_and_judge(scenario);
  REQUIRE(workers_started(ending) == 0);
  REQUIRE(ending.errors.size() == 1);
  return ending.errors[0].line;
}

TEST_CASE("simulation: whatever hangs, dies or is late, the launch ends and its cause is told once") {
  const char* wished = std::getenv("PRESTO_SIMULATIONS");
  const unsigned count = wished != nullptr ? static_cast<unsigned>(std::stoul(wished)) : 300;
  std::set<std::string> causes;
  for (unsigned seed = 0; seed < count; ++seed) {
    for (const ErrorTold& error : simulate_and_judge(random_scenario(seed)).errors)
      causes.insert(error.line.substr(error.line.rfind('[')));
  }
  CHECK(causes == std::set<std::string>{"[file-system-hung]", "[memlock-low]", "[node-silent]",
                                        "[plugin-absent]", "[probe-crashed]", "[probe-hung]", "[srun-silent]",
                                        "[task-silent]"});
}

TEST_CASE("simulation: a node in a long Prolog or with a slow image is waited for, and named") {
  for (const Part part : {Part::prolog, Part::image}) {
    const Ending ending =
        simulate_and_judge(with_fault(sound_launch(3, 2), {.part = part, .lasts = 15min, .node = 1}));
    REQUIRE(ending.notes.size() == 1);
    CHECK(ending.notes[0].starts_with("presto: note: n2: waiting"));
  }
}

TEST_CASE("simulation: a srun that is stopped for long tells so once, and blames no node") {
  CHECK(only_error_of(with_fault(sound_launch(5, 2), {.part = Part::srun, .lasts = 60s, .point = 12})) ==
        "presto: error: srun did not pass on the nodes' messages within 6 s [srun-silent]");
}

TEST_CASE("simulation: a sound launch takes no more rounds than its checks need") {
  Scenario scenario = sound_launch(3, 2);
  CHECK(simulate_and_judge(scenario).rounds == 4);
  scenario.request.verify = Verify::node;
  CHECK(simulate_and_judge(scenario).rounds == 3);
}

TEST_CASE("simulation: slots whose addresses reach nobody start on the node's") {
  CHECK(workers_started(simulate_and_judge(with_fault(sound_launch(3, 2), {.part = Part::addresses}))) == 6);
}

TEST_CASE("simulation: a hung task is not called a dead node") {
  for (const int slot : {0, 1}) {
    CHECK(only_error_of(with_fault(sound_launch(3, 2), {.part = Part::task, .node = 1, .slot = slot})) ==
          text("presto: error: n2: slot {}: a task did not get ready within 3 s [task-silent]", slot));
  }
}

TEST_CASE("simulation: of 100 nodes, the one without the plugin is named once") {
  CHECK(only_error_of(with_fault(sound_launch(100, 1, 2s), {.part = Part::plugin, .node = 56})) ==
        "presto: error: n57: no word from the plugin within 2 s [node-silent]");
}

TEST_CASE("simulation: of 1,000 nodes, the one that dies in the proof is named once") {
  CHECK(only_error_of(with_fault(sound_launch(1000, 1, 2s),
                                 {.part = Part::node, .dies = true, .node = 776, .point = 14})) ==
        "presto: error: n777: no word from the plugin within 2 s [node-silent]");
}

}  // namespace
}  // namespace presto::test
