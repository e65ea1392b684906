#include <set>

#include "common/base/json.hpp"
#include "common/proof/proof_file.hpp"
#include "tests/fixtures/made_up_fabric.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

std::set<std::pair<int, int>> pairs_met(const std::vector<Round>& rounds, int nodes) {
  std::set<std::pair<int, int>> pairs;
  for (const Round& round : rounds) {
    for (int node = 0; node < nodes; ++node) {
      const int target = round.target_of(node, nodes);
      if (target != node && round.source_of(target, nodes) == node) pairs.emplace(node, target);
    }
  }
  return pairs;
}

Finding sole_finding_of(const MadeUpFabric& fabric) {
  const Findings findings = fabric.prove();
  INFO(render_findings(findings));
  REQUIRE(findings.size() == 1);
  return findings.front();
}

}  // namespace

TEST_CASE("a node's work in a proof does not grow with the step") {
  for (const int nodes : {2, 3, 1000}) {
    Proof proof;
    CHECK(MadeUpFabric{.nodes = nodes}.prove(proof).empty());
    REQUIRE(proof.rounds.size() == 1);
    CHECK(proof.rounds[0].nodes.back().legs.size() == 4UL * 8);
  }
}

TEST_CASE("a mesh meets every ordered pair up to its largest size, and a fixed number of others above it") {
  for (const int nodes : {2, 3, 72, max_nodes_for_all_pairs})
    CHECK(std::ssize(pairs_met(schedule(nodes, true), nodes)) == std::int64_t{nodes} * (nodes - 1));
  for (const int nodes : {max_nodes_for_all_pairs + 1, 1000})
    CHECK(std::ssize(pairs_met(schedule(nodes, true), nodes)) == std::int64_t{nodes} * mesh_peers);
  CHECK(mentions(announce_mesh(72).message, "all 5112 ordered pairs"));
  CHECK(mentions(announce_mesh(1000).message, "each node against 32 others"));
}

TEST_CASE("between nodes of different sizes, every slot is reached and every group sends") {
  const ProofNode small = MadeUpFabric{.slots = 2, .rails = 2}.node_of(0);
  const ProofNode large = MadeUpFabric{}.node_of(1);
  CHECK(legs_between(small, large, {}).size() == 2UL * 8);
  CHECK(legs_between(large, small, {}).size() == 4UL * 2);
  CHECK(legs_between(small, large, {.all_slots = false}).size() == 4);
}

TEST_CASE("proof.json has a leg for every pair of slots, also of those that share a probe") {
  Proof proof;
  MadeUpFabric{.is_mesh = true}.prove(proof);
  proof.nodes[1].name = "a \"quoted\" name";
  const Json file = parse_json(render_proof_file(proof));
  CHECK(file.at("version") == 1);
  REQUIRE(file.at("legs").size() == 2UL * 8 * 8);
  const Json& leg = file.at("legs").front();
  CHECK(dump_json(leg.at("from")) == R"({"node":"n1","slot":0})");
  CHECK(leg.at("to").at("node").get<std::string>() == proof.nodes[1].name);
  CHECK(leg.at("ok").get<bool>());
  CHECK(leg.at("gbps").get<double>() == 90.0);
}

TEST_CASE("each way in which legs fail has a finding of its own") {
  using enum LegOutcome;
  for (const auto& [seen, code] : {std::pair{host_unreachable, "fabric-control-failed"},
                                   {port_blocked, "fabric-control-failed"},
                                   {setup_failed, "fabric-unreachable"},
                                   {other_zone, "efa-zones-differ"},
                                   {silent, "rail-silent"},
                                   {stalled, "fabric-transfer-stalled"},
                                   {corrupt, "fabric-payload-corrupt"},
                                   {wrong_transport, "fabric-wrong-transport"}}) {
    const Finding finding =
        sole_finding_of({.fabric = Fabric::ib, .outcome = [seen = seen](const PaperLeg&) { return seen; }});
    CHECK(code_name(finding) == code);
    CHECK(finding.nodes == Strings{"n1", "n2"});
  }
}

TEST_CASE("a payload that the rail's counters do not account for is no proof") {
  const Finding finding =
      sole_finding_of({.nodes = 3, .amend = [](int node, const Round&, NodeResult& result) {
                         if (node == 1) result.rails[2].counted.received_bytes = 200;
                       }});
  CHECK(code_name(finding) == "rail-counters-flat");
  CHECK(finding.nodes == Strings{"n2"});
  CHECK(finding.slots == IdSet{4, 5});
}

TEST_CASE("a rail that UCX leaves unused beside another is tried alone, and passes or is blamed by that") {
  MadeUpFabric fabric{.nodes = 3, .slots = 2, .amend = [](int, const Round& round, NodeResult& result) {
                        if (round.rail < 0) result.rails[1].counted.received_bytes = 0;
                      }};
  CHECK(fabric.prove().empty());
  fabric.outcome = [](const PaperLeg& leg) {
    return leg.to_rails.size() == 1 && leg.uses(2, "rail1:1") ? LegOutcome::silent : LegOutcome::passed;
  };
  const Finding finding = sole_finding_of(fabric);
  CHECK(finding.nodes == Strings{"n3"});
  CHECK(finding.message.starts_with("rail rail1:1: "));
}

TEST_CASE("a rail without counters, and a port slower than the other nodes', are warnings") {
  const Findings findings = MadeUpFabric{
      .nodes = 3, .amend = [](int node, const Round&, NodeResult& result) {
        if (node == 0) result.rails[0].counted = {};
        if (node == 2) result.rails[3].rate_gbps = 25;
      }}.prove();
  CHECK(codes(findings) == Strings{"rail-counters-absent", "rail-slow"});
  CHECK_FALSE(has_error(findings));
}

TEST_CASE("slow nodes are named although most legs touch one") {
  const auto [nodes, slow] =
      GENERATE(std::pair{3, IdSet{2}}, std::pair{4, IdSet{0, 3}}, std::pair{6, IdSet{1, 2}});
  MadeUpFabric fabric{.nodes = nodes, .slots = 1, .rails = 1, .is_mesh = true};
  fabric.gbps = [slow = slow](const PaperLeg& leg) {
    return slow.contains(leg.from) || slow.contains(leg.to) ? 10.0 : 90.0;
  };
  const Finding finding = sole_finding_of(fabric);
  CHECK(finding.code == Code::link_slow);
  Strings names;
  for (const int node : slow) names.push_back(MadeUpFabric::node_name(node));
  CHECK(finding.nodes == names);
}

TEST_CASE("two dead nodes of four are blamed, whether or not they break every leg of the ring") {
  const int other = GENERATE(1, 2, 3);
  MadeUpFabric fabric{.nodes = 4};
  fabric.outcome = [=](const PaperLeg& leg) {
    return leg.touches(0) || leg.touches(other) ? LegOutcome::host_unreachable : LegOutcome::passed;
  };
  CHECK(sole_finding_of(fabric).nodes == Strings{"n1", MadeUpFabric::node_name(other)});
}

TEST_CASE("a site's firewall on ephemeral ports does not change the blame for one dead RDMA node") {
  MadeUpFabric fabric{.nodes = GENERATE(2, 6)};
  fabric.outcome = [](const PaperLeg& leg) {
    return leg.touches(1) ? LegOutcome::silent : LegOutcome::passed;
  };
  const Finding without_firewall = sole_finding_of(fabric);
  CHECK(without_firewall.nodes == (fabric.nodes == 2 ? Strings{"n1", "n2"} : Strings{"n2"}));
  fabric.amend = [](int, const Round&, NodeResult& result) {
    for (LegResult& leg : result.legs) leg.spare_port_blocked = true;
  };
  CHECK(render_findings(fabric.prove()) == render_findings({without_firewall}));
}

TEST_CASE("a link that was slow once by accident is measured again, and not named") {
  int measurements = 0;
  CHECK(MadeUpFabric{.nodes = 4,
                     .slots = 1,
                     .rails = 1,
                     .is_mesh = true,
                     .gbps =
                         [&](const PaperLeg& leg) {
                           return leg.from == 0 && leg.to == 2 && ++measurements == 1 ? 5.0 : 90.0;
                         }}
            .prove()
            .empty());
  CHECK(measurements == 2);
}

}  // namespace presto::test
