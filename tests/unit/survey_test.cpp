// Which nodes a refusal is for, and a survey that goes past them on a made-up fabric.
#include "common/launch/survey.hpp"

#include <map>

#include "tests/fixtures/made_up_fabric.hpp"
#include "tests/fixtures/seeded_dice.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

Finding error_at(Code code, NodeNames nodes, std::string message = "seen") {
  Finding finding = make_finding(code, Severity::error, std::move(message), "");
  finding.nodes = std::move(nodes);
  return finding;
}

enum class FleetFault { none, dead, no_daemon, walled_in, dead_rail, wrong_mtu, slow };

// As a launch has it: a dead node hides the others' checks, and those hide the proof.
Findings launch_on_fleet(const NodeNames& nodes, const std::map<std::string, FleetFault>& faults) {
  std::vector<FleetFault> at;
  for (const std::string& node : nodes)
    at.push_back(faults.contains(node) ? faults.at(node) : FleetFault::none);
  for (const auto& [fault, code] :
       {std::pair{FleetFault::dead, Code::node_silent}, {FleetFault::no_daemon, Code::daemon_down}}) {
    Finding error = error_at(code, {});
    for (std::size_t node = 0; node < nodes.size(); ++node) {
      if (at[node] == fault) error.nodes.push_back(nodes[node]);
    }
    if (!error.nodes.empty()) return {error};
  }
  MadeUpFabric fabric{.nodes = static_cast<int>(nodes.size()), .slots = 2, .rails = 2, .is_mesh = true};
  const auto touches = [&](const PaperLeg& leg, FleetFault fault) {
    return at[leg.from] == fault || at[leg.to] == fault;
  };
  fabric.outcome = [&](const PaperLeg& leg) {
    if (at[leg.to] == FleetFault::walled_in) return LegOutcome::port_blocked;
    for (const int end : {leg.from, leg.to}) {
      if (at[end] == FleetFault::dead_rail && leg.uses(end, MadeUpFabric::rail_name(1)))
        return LegOutcome::silent;
    }
    return touches(leg, FleetFault::wrong_mtu) ? LegOutcome::stalled : LegOutcome::passed;
  };
  fabric.gbps = [&](const PaperLeg& leg) { return touches(leg, FleetFault::slow) ? 20.0 : 90.0; };
  Findings findings = fabric.prove();
  for (Finding& finding : findings) {
    for (std::string& name : finding.nodes) name = nodes.at(std::stoul(name.substr(1)) - 1);
  }
  return findings;
}

TEST_CASE("a survey of 1,000 nodes names exactly those with the 20 mixed faults") {
  NodeNames nodes;
  for (int node = 0; node < 1000; ++node) nodes.push_back(text("gpu{:04}", node));
  SeededDice dice(24);
  std::map<std::string, FleetFault> faults{{nodes[0], FleetFault::walled_in},
                                           {nodes[1], FleetFault::wrong_mtu}};
  while (faults.size() < 20)
    faults.emplace(nodes[dice.from(0, 999)], static_cast<FleetFault>(1 + faults.size() % 6));
  int launches = 0;
  const Survey survey = survey_nodes(nodes, [&](const NodeNames& rest) {
    ++launches;
    return launch_on_fleet(rest, faults);
  });
  for (const SurveyedNode& node : survey.nodes) {
    INFO(node.name << render_findings(node.findings));
    REQUIRE(node.sound == !faults.contains(node.name));
    REQUIRE(node.sound == node.findings.empty());
  }
  CHECK(launches <= 5);
}

TEST_CASE("a survey ends at a fault of the whole step, and calls no node sound") {
  for (const Finding& fault :
       {error_at(Code::efa_security_group, {"a", "b", "c"}), error_at(Code::plugin_absent, {}),
        error_at(Code::template_exceeds_slot, {"a"})}) {
    int launches = 0;
    const Survey survey =
        survey_nodes({"a", "b", "c"}, [&](const NodeNames&) { return ++launches, Findings{fault}; });
    CHECK(launches == 1);
    CHECK(std::ranges::none_of(survey.nodes, &SurveyedNode::sound));
  }
}

TEST_CASE("a broken link costs one node, and one fault on two nodes costs both") {
  const auto blamed = [](const char* message) {
    return nodes_named_by(
        errors_of_some_nodes({error_at(Code::rail_silent, {"n1", "n2"}, message)}, {"n1", "n2", "n3"}));
  };
  CHECK(blamed("nothing from n1 to n2: timed out") == NodeNames{"n2"});
  CHECK(blamed("nothing from the other nodes") == NodeNames{"n1", "n2"});
}

}  // namespace
}  // namespace presto::test
