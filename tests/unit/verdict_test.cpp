#include "common/step/verdict.hpp"

#include "tests/fixtures/made_up_reports.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

std::string first_line_of_verdict(const std::vector<NodeReport>& reports, const Request& request = {}) {
  const std::string words = render_findings(judge_step(request, reports));
  return words.substr(0, words.find('\n'));
}

void move_to_address(NodeReport& report, const std::string& address, int prefix_length) {
  for (Worker& worker : report.workers) {
    worker.slot.address = address;
    worker.slot.prefix_length = prefix_length;
  }
}

}  // namespace

TEST_CASE("an address that peers cannot use is an error where there are peers and no proof tries it") {
  const auto is_refused = [](Code code, int nodes, bool is_proven) {
    std::vector<NodeReport> reports = made_up_reports(nodes);
    reports[0].findings += make_finding(code, Severity::warning, "the address", "");
    return has_error(judge_step({}, reports, is_proven));
  };
  CHECK(is_refused(Code::address_loopback, 2, true));
  CHECK_FALSE(is_refused(Code::address_loopback, 1, false));
  CHECK(is_refused(Code::address_not_first, 2, false));
  CHECK_FALSE(is_refused(Code::address_not_first, 2, true));
}

TEST_CASE("equal nodes have no findings") {
  CHECK(judge_step({}, made_up_reports(20)).empty());
}

TEST_CASE("one fault on a thousand nodes is one message") {
  std::vector<NodeReport> reports = made_up_reports(1000);
  for (NodeReport& report : reports) {
    for (const int slot : {0, 1})
      report.findings += make_finding(Code::port_busy, "busy", "Wait.").for_slot(slot);
  }
  CHECK(render_findings(judge_step({}, reports)) ==
        "presto: error: gpu[1-1000]: slots 0-1: busy [port-busy]\npresto:   fix: Wait.\n");
}

TEST_CASE("the odd nodes are named, even if the first node is one of them") {
  std::vector<NodeReport> reports = made_up_reports(1000);
  reports[0].shape.rails = reports[202].shape.rails = 1;
  CHECK(first_line_of_verdict(reports) ==
        "presto: error: gpu[1,203]: 1 EFA device, where the other 998 nodes have 4 EFA devices "
        "[rails-missing]");
  CHECK(mentions(judge_step({}, reports)[0].fix, "NetworkCardIndex 0-3"));
}

TEST_CASE("each thing that sizes a worker is compared, unless mixed nodes are allowed") {
  for (const auto& [property, words] : {std::pair{&NodeShape::numa_nodes, "1 NUMA node"},
                                        {&NodeShape::cores, "1 core"},
                                        {&NodeShape::gpus, "1 GPU"},
                                        {&NodeShape::workers, "1 worker"}}) {
    std::vector<NodeReport> reports = made_up_reports(3);
    reports[1].shape.*property = 1;
    CHECK(mentions(first_line_of_verdict(reports), text("gpu2: {}, where the other 2 nodes have", words)));
    CHECK(judge_step({.allow_mixed = true}, reports).empty());
  }
}

TEST_CASE("memory may differ by 5 percent") {
  std::vector<NodeReport> reports = made_up_reports(3);
  reports[1].shape.memory_bytes = reports[0].shape.memory_bytes / 100 * 96;
  CHECK(judge_step({}, reports).empty());
  reports[1].shape.memory_bytes = reports[0].shape.memory_bytes / 100 * 94;
  CHECK(mentions(first_line_of_verdict(reports),
                 "gpu2: 1880.0 GB of memory, where the other 2 nodes have 2000.0"));
}

TEST_CASE("a node that could not be planned is not also called odd") {
  std::vector<NodeReport> reports = made_up_reports(3);
  reports[0] = {.node = {.name = "gpu1"}, .findings = {make_finding(Code::daemon_down, "down", "Start it.")}};
  CHECK(codes(judge_step({}, reports)) == Strings{"daemon-down"});
}

TEST_CASE(
    "duplicate addresses are refused even where mixed nodes are allowed, and unproven EFA subnets only where "
    "not") {
  std::vector<NodeReport> reports = made_up_reports(4);
  move_to_address(reports[3], "10.1.0.1", 16);
  CHECK(
      mentions(first_line_of_verdict(reports, {.allow_mixed = true}), "gpu[1,4]: workers on several nodes"));
  move_to_address(reports[3], "10.2.0.4", 16);
  CHECK(judge_step({.allow_mixed = true}, reports).empty());
  CHECK(first_line_of_verdict(reports) ==
        "presto: error: gpu4: subnet 10.2.0.0/16, where the other 3 nodes have 10.1.0.0/16 "
        "[efa-subnets-differ]");
  for (NodeReport& report : reports) report.fabric = Fabric::roce;
  CHECK(judge_step({}, reports).empty());
}

TEST_CASE("IPv6 subnets are compared by their prefix") {
  std::vector<NodeReport> reports = made_up_reports(2);
  move_to_address(reports[0], "2001:db8:0:10::1", 60);
  move_to_address(reports[1], "2001:db8:0:1f::2", 60);
  CHECK(judge_step({}, reports).empty());
  move_to_address(reports[1], "2001:db8:0:20::2", 60);
  CHECK(codes(judge_step({}, reports)) == Strings{"efa-subnets-differ"});
}

TEST_CASE("differing UCX versions only warn, and differing fabrics refuse") {
  std::vector<NodeReport> reports = made_up_reports(3);
  reports[2].node.ucx_version = "1.21.0";
  CHECK(first_line_of_verdict(reports) ==
        "presto: warning: gpu3: UCX 1.21.0, where the other 2 nodes have 1.22.0 [ucx-versions-differ]");
  reports[1].fabric = Fabric::tcp;
  CHECK(codes(judge_step({.allow_mixed = true}, reports)) ==
        Strings{"fabrics-differ", "ucx-versions-differ"});
}

TEST_CASE("a flood of findings is cut to a screenful, errors first") {
  Findings many;
  for (int i = 0; i < 100; ++i) many += make_finding(Code::rail_far, std::to_string(i), "");
  many += make_finding(Code::port_busy, "busy", "");
  const Findings shown = abridge_findings(merge_findings(many));
  REQUIRE(shown.size() == max_findings_shown);
  CHECK(shown.front().code == Code::port_busy);
  CHECK(shown.back().code == Code::findings_abridged);
  CHECK(shown.back().message == "and 90 more findings");
}

TEST_CASE("a report crosses the exchange whole, in 2 KiB") {
  NodeReport report = made_up_report(7);
  CHECK(encode_report(report).size() <= 2048);
  report.findings += make_finding(Code::rail_down, "a; b;", "C\\;").for_slot(3);
  const std::string record = encode_report(report);

  const NodeReport back = decode_report(record);
  CHECK(back.findings == report.findings);
  CHECK(back.shape == report.shape);
  CHECK(back.workers.at(5).slot.cpus.str() == "60-71,156-167");
  CHECK(back.workers.at(5).node_id == "gpu7-10050");
  CHECK(encode_report(back) == record);
}

TEST_CASE("a record that is cut short or of another release is refused") {
  const std::string record = encode_report(made_up_report(1));
  for (std::size_t size = 0; size < record.size(); size += 7)
    CHECK_THROWS(decode_report(record.substr(0, size)));
  try {
    decode_report("[1" + record.substr(2));
    FAIL("a record of version 1 is read");
  } catch (const Refusal& refusal) {
    CHECK(refusal.finding().code == Code::plugin_versions_differ);
  }
}

TEST_CASE("words from another node cannot start a line of their own") {
  CHECK(render_findings({make_finding(Code::fabric_chosen, "a\nb\x1b[2J")}) ==
        "presto: note: a b [2J [fabric-chosen]\n");
}

}  // namespace presto::test
