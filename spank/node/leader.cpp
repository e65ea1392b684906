#include "spank/node/leader.hpp"

#include <thread>

#include "common/base/format.hpp"
#include "common/step/verdict.hpp"
#include "common/system/messages_to_user.hpp"
#include "spank/node/after_run.hpp"
#include "spank/node/assembly.hpp"
#include "spank/node/decision.hpp"
#include "spank/node/node_checks.hpp"
#include "spank/step_signs.hpp"

namespace presto {
namespace {

constexpr const char* verdict_start = "start";
constexpr const char* verdict_prove = "prove";
constexpr const char* verdict_refuse = "refuse";

// srun kills the rest of the step when a task fails, and then prints a line for each node that it hit.
constexpr std::chrono::milliseconds time_to_withdraw{150};

// What a step of several nodes loses under another --mpi. Every node finds the same.
Findings findings_without_exchange(const Request& request) {
  const auto refuse = [](const char* option) {
    return Findings{
        make_finding(Code::exchange_needed,
                     text("{} needs the nodes to talk over PMI2, and --mpi names another type", option),
                     text("Leave out --mpi, which Presto does not use, or {}.", option))};
  };
  if (request.verify == Verify::fabric) return refuse("--presto-verify=fabric");
  if (!request.run_folder.empty()) return refuse("--presto-dir");
  return {make_finding(Code::exchange_off,
                       "--mpi names a type other than pmi2, so each node checks only itself: shapes are not "
                       "compared, the fabric is not proven, and some nodes may start while another refuses",
                       "Leave out --mpi, which Presto does not use.")};
}

Findings prove_fabric(const Step& step, Assembly& assembly, ProbeSession& probe) {
  const std::string previous = assembly.contact_of_neighbour(-1);
  const std::string next = assembly.contact_of_neighbour(+1);
  return probe.prove_fabric(previous, next, Deadline(std::chrono::milliseconds(step.request.timeout) / 3));
}

// Two fences, or four with the fabric proof. The decider prints before the last, so that its words are out
// before any task ends.
bool agree_to_start(const Step& step, Assembly& assembly, CheckedNode& node) {
  const bool offers_proof = !node.contact.empty();
  if (offers_proof) assembly.leave_contact(node.contact);
  const std::vector<std::string> reports = assembly.gather(encode_report(node.report));

  std::optional<Decision> decision;
  const auto conclude = [&]() -> std::string {
    if (!decision) return {};
    decision->publish();
    if (decision->refuses()) assembly.leave_refusal(decision->findings());
    return decision->refuses() ? verdict_refuse : verdict_start;
  };
  if (assembly.decides()) decision.emplace(step, reports, assembly.node_names());
  const bool may_start = decision && !decision->refuses();
  if (may_start && step.node_count == 1 && wants_proof(step.request, node.report.fabric)) {
    decision->add({make_finding(Code::wire_untested, "the step has one node, so the wire was not tested")});
  }
  const std::string verdict = assembly.announce(may_start && offers_proof ? verdict_prove : conclude());
  if (verdict != verdict_prove) return verdict == verdict_start;

  const std::vector<std::string> proofs =
      assembly.gather(encode_findings(node.probe ? prove_fabric(step, assembly, *node.probe) : Findings{}));
  if (decision) decision->add_proofs(proofs);
  return assembly.announce(conclude()) == verdict_start;
}

Outcome settle_node(Task& leader, Crew& crew, Assembly& assembly) {
  const Step& step = leader.step;
  CheckedNode node = check_node(leader, crew);
  try {
    const bool start = agree_to_start(step, assembly, node);
    node.probe.reset();
    if (start) {
      leave_after_run_note(leader, node.report);
      return Outcome::start;
    }
    crew.undo_setups();
    assembly.announce("");  // so that srun kills no task that is still tidying up
    return assembly.decides() ? Outcome::fail : Outcome::withdraw;
  } catch (const ExchangeBroken&) {
    node.probe.reset();
    crew.undo_setups();
    Findings findings = assembly.call_the_roll();
    if (findings.empty()) return Outcome::withdraw;
    findings += at_node(node.report.findings, leader.node);
    print_findings(findings);
    assembly.leave_refusal(findings);
    leader.pmi.publish(sign_step_abandoned);
    return Outcome::fail;
  }
}

}  // namespace

Outcome lead_node(Task& leader) {
  Crew crew(leader);
  Assembly assembly(leader, crew);
  const Findings lost =
      assembly.is_whole_step() ? Findings{} : findings_without_exchange(leader.step.request);
  const bool is_first_node = leader.step.node_index == 0;
  if (is_first_node) leader.pmi.publish(sign_plugin_acts);
  if (is_first_node && !lost.empty()) print_findings(lost);
  const Outcome refused = is_first_node ? Outcome::fail : Outcome::withdraw;
  const Outcome outcome = has_error(lost) ? refused : settle_node(leader, crew, assembly);
  crew.dismiss(outcome);
  if (outcome == Outcome::fail) std::this_thread::sleep_for(time_to_withdraw);
  return outcome;
}

}  // namespace presto
