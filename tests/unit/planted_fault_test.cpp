// One fault is planted in a made-up fabric, and the judge must blame exactly it.
#include "tests/fixtures/made_up_fabric.hpp"
#include "tests/fixtures/seeded_dice.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

struct ExpectedBlame {
  Strings codes;  // any of these
  IdSet nodes;
  std::string rail;
};

using FaultPlanter = ExpectedBlame (*)(MadeUpFabric&, SeededDice&);

void fail_legs(MadeUpFabric& fabric, LegOutcome outcome, std::function<bool(const PaperLeg&)> fails) {
  fabric.outcome = [outcome, fails = std::move(fails)](const PaperLeg& leg) {
    return fails(leg) ? outcome : LegOutcome::passed;
  };
}

IdSet all_nodes_of(const MadeUpFabric& fabric) {
  return IdSet::range(0, fabric.nodes - 1);
}

ExpectedBlame plant_bad_node(MadeUpFabric& fabric, SeededDice& dice) {
  const int node = dice.from(0, fabric.nodes - 1);
  const auto [outcome, names] =
      dice.pick<std::pair<LegOutcome, Strings>>({{LegOutcome::silent, {"rail-silent", "efa-security-group"}},
                                                 {LegOutcome::host_unreachable, {"fabric-control-failed"}},
                                                 {LegOutcome::stalled, {"fabric-transfer-stalled"}}});
  fail_legs(fabric, outcome, [=](const PaperLeg& leg) { return leg.touches(node); });
  return {names, {node}};
}

ExpectedBlame plant_firewall_on_node(MadeUpFabric& fabric, SeededDice& dice) {
  const int node = dice.from(0, fabric.nodes - 1);
  fail_legs(fabric, LegOutcome::port_blocked, [=](const PaperLeg& leg) { return leg.to == node; });
  return {{"fabric-control-failed"}, {node}};
}

ExpectedBlame plant_firewall_on_one_port(MadeUpFabric& fabric, SeededDice& dice) {
  const int slot = dice.from(0, fabric.slots - 1);
  fail_legs(fabric, LegOutcome::port_blocked, [=](const PaperLeg& leg) { return leg.to_slot == slot; });
  return {{"fabric-control-failed"}, all_nodes_of(fabric)};
}

ExpectedBlame plant_dead_rail(MadeUpFabric& fabric, SeededDice& dice) {
  fabric.rails = dice.pick<int>({2, 4, 8});
  fabric.slots = 8;
  const int node = dice.from(0, fabric.nodes - 1);
  const std::string rail = MadeUpFabric::rail_name(dice.from(0, fabric.rails - 1));
  fail_legs(fabric, LegOutcome::silent, [=](const PaperLeg& leg) { return leg.uses(node, rail); });
  return {{"rail-silent"}, {node}, rail};
}

ExpectedBlame plant_isolated_rails(MadeUpFabric& fabric, SeededDice& dice) {
  fabric.slots = 8;
  fabric.rails = dice.pick<int>({2, 4, 8, 32});
  fail_legs(fabric, LegOutcome::silent, [](const PaperLeg& leg) { return leg.from_rails != leg.to_rails; });
  return {{"rails-isolated"}, all_nodes_of(fabric)};
}

ExpectedBlame plant_security_group(MadeUpFabric& fabric, SeededDice& /*dice*/) {
  fabric.fabric = Fabric::efa;
  fail_legs(fabric, LegOutcome::silent, [](const PaperLeg&) { return true; });
  return {{"efa-security-group"}, all_nodes_of(fabric)};
}

// Fewer than a third of the nodes, in a row or scattered.
ExpectedBlame plant_other_zone(MadeUpFabric& fabric, SeededDice& dice) {
  fabric.fabric = Fabric::efa;
  const int first = dice.from(0, fabric.nodes - 1);
  const bool is_scattered = dice.one_in(2);
  IdSet zone;
  for (int count = dice.from(1, std::max(1, (fabric.nodes - 1) / 3)); count > 0; --count)
    zone.insert(is_scattered ? dice.from(0, fabric.nodes - 1) : (first + count) % fabric.nodes);
  fail_legs(fabric, LegOutcome::other_zone,
            [=](const PaperLeg& leg) { return zone.contains(leg.from) != zone.contains(leg.to); });
  return {{"efa-zones-differ"}, zone};
}

ExpectedBlame plant_broken_pair(MadeUpFabric& fabric, SeededDice& dice) {
  const int from = dice.from(0, fabric.nodes - 1);
  const int to = (from + 1) % fabric.nodes;
  fail_legs(fabric, LegOutcome::host_unreachable,
            [=](const PaperLeg& leg) { return leg.touches(from) && leg.touches(to); });
  return {{"fabric-control-failed"}, {from, to}};
}

ExpectedBlame plant_crashed_probe(MadeUpFabric& fabric, SeededDice& dice) {
  const int crashed = dice.from(0, fabric.nodes - 1);
  fail_legs(fabric, LegOutcome::port_blocked, [=](const PaperLeg& leg) { return leg.to == crashed; });
  fabric.amend = [=](int node, const Round&, NodeResult& result) {
    if (node == crashed)
      result = {.faults = {make_finding(Code::probe_crashed, "it crashed", "Read dmesg.")}};
  };
  return {{"probe-crashed"}, {crashed}};
}

ExpectedBlame plant_slow_link(MadeUpFabric& fabric, SeededDice& dice) {
  fabric = {.nodes = std::min(fabric.nodes, 24), .slots = 4, .is_mesh = true};
  const int node = dice.from(0, fabric.nodes - 1);
  const int other = (node + dice.from(1, fabric.nodes - 1)) % fabric.nodes;
  const std::string rail = MadeUpFabric::rail_name(dice.from(0, fabric.rails - 1));
  const int kind = dice.from(0, 2);
  fabric.gbps = [=, &dice](const PaperLeg& leg) {
    const bool is_slow = kind == 0 ? leg.touches(node)
                                   : (kind == 1 ? leg.uses(node, rail) : leg.from == node && leg.to == other);
    return is_slow ? dice.from(5, 30) : dice.from(75, 100);
  };
  return {{"link-slow"}, kind == 2 ? IdSet{node, other} : IdSet{node}, kind == 1 ? rail : ""};
}

// With two nodes nothing tells which of them is at fault, so there are at least three.
MadeUpFabric sound_fabric(SeededDice& dice) {
  const int most = dice.one_in(25) ? 1000 : dice.pick<int>({4, 8, 40});
  return {.nodes = dice.from(std::max(3, most / 4), most),
          .slots = dice.pick<int>({1, 2, 8}),
          .rails = dice.pick<int>({1, 2, 4}),
          .fabric = dice.pick<Fabric>({Fabric::efa, Fabric::ib, Fabric::roce, Fabric::tcp})};
}

}  // namespace

TEST_CASE("one planted fault among up to 1,000 nodes is blamed, and nothing else") {
  const std::vector<FaultPlanter> planters{
      plant_bad_node,       plant_firewall_on_node, plant_firewall_on_one_port, plant_dead_rail,
      plant_isolated_rails, plant_security_group,   plant_other_zone,           plant_broken_pair,
      plant_crashed_probe,  plant_slow_link};
  for (unsigned seed = 0; seed < draws(600); ++seed) {
    SeededDice dice(seed);
    MadeUpFabric fabric = sound_fabric(dice);
    const ExpectedBlame expected = planters[seed % planters.size()](fabric, dice);
    const Findings findings = fabric.prove();
    INFO(text("seed {}, {} nodes, {} slots, {} rails, fault at {} {}\n{}", seed, fabric.nodes, fabric.slots,
              fabric.rails, expected.nodes.str(), expected.rail, render_findings(findings)));
    CHECK(findings.size() == 1);
    if (findings.size() != 1) continue;
    IdSet blamed;
    for (const std::string& name : findings[0].nodes) blamed.insert(std::stoi(name.substr(1)) - 1);
    CHECK(blamed.str() == expected.nodes.str());
    CHECK(std::ranges::count(expected.codes, code_name(findings[0])) == 1);
    if (!expected.rail.empty()) CHECK(findings[0].message.starts_with("rail " + expected.rail + ": "));
  }
}

TEST_CASE("where no fault is planted, nothing is blamed") {
  for (unsigned seed = 0; seed < draws(100); ++seed) {
    SeededDice dice(seed);
    MadeUpFabric fabric = sound_fabric(dice);
    fabric.is_mesh = fabric.nodes <= 16;
    fabric.gbps = [&](const PaperLeg& leg) {
      return dice.from(60, 100) * static_cast<int>(leg.to_rails.size());
    };
    INFO("seed " << seed);
    CHECK(render_findings(fabric.prove()).empty());
  }
}

}  // namespace presto::test
