#include <sys/wait.h>

#include <csignal>
#include <ctime>

#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/made_up_run_folder.hpp"

namespace presto::test {
namespace {

RunSummary summary_of(const std::vector<NodeRecord>& records) {
  return MadeUpRunFolder(records).report().summary;
}

}  // namespace

TEST_CASE("report: a clean run has no finding, and its proof is summed up") {
  const MadeUpRunFolder folder(made_up_records(4));
  const RunReport report = folder.report();
  CHECK(report.summary.findings.empty());
  CHECK(report_as_text(report).starts_with("OK: 32 of 32 workers exchanged over EFA, and none fell back\n"));
  CHECK(figure_of(report.summary, "Proof") == "512 of 512 legs passed, at 21.5 to 94.5 Gb/s");
  CHECK(figure_of(report.summary, "Slow legs") == "32, all at rail rdmap145s0:1 of gpu3");
  CHECK(figure_of(report.summary, "GPU memory") == "75.9 GiB");
}

TEST_CASE("report: bad legs are named by what they share, and one link by both its ends") {
  ProofSummary proof{.nodes = {"a", "b", "c", "d"}, .rails = {{{0, 0}, "r0"}, {{0, 1}, "r1"}}};
  const auto shared = [&](std::vector<ProvenLeg> legs) {
    proof.legs = std::move(legs);
    return proof.name_shared_ends(0, proof.legs.size());
  };
  CHECK(shared({{{1, 0}, {0, 1}}, {{0, 1}, {2, 0}}}) == "all at rail r1 of a");
  CHECK(shared({{{1, 0}, {0, 0}}, {{0, 1}, {2, 0}}}) == "all at a");
  CHECK(shared({{{1, 0}, {2, 0}}, {{2, 1}, {1, 1}}}) == "all between b and c");
  CHECK(shared({{{1, 0}, {0, 0}}, {{0, 1}, {3, 0}}, {{0, 1}, {2, 0}}, {{2, 0}, {3, 0}}}) ==
        "3 at a; 1 between c and d");
}

TEST_CASE("report: each thing that stands out has its finding") {
  std::vector<NodeRecord> nodes = made_up_records(2);
  WorkerRecord& odd = nodes[1].workers[2];
  const auto expect = [&](const char* code, const char* words) {
    const Findings findings = summary_of(nodes).findings;
    REQUIRE(codes(findings) == Strings{code});
    CHECK(mentions(findings[0].message, words));
  };
  SECTION("copies") {
    odd.ucx.connections[1].large_messages["cuda"] = "copy";
    expect("large-messages-copied", "worker 10 would send large messages from cuda memory by copy");
  }
  SECTION("memory") {
    odd.memory_by_numa_node = {{"0", 1U << 28U}, {"1", 3U << 28U}};
    expect("worker-memory-far", "worker 10 had as little as 25%");
  }
  SECTION("a crash, and not the workers that were stopped for it") {
    for (WorkerRecord& worker : nodes[0].workers) worker.wait_status = W_EXITCODE(0, SIGKILL);
    odd.wait_status = W_EXITCODE(0, SIGSEGV);
    expect("worker-ended-badly", "worker 10 ended with signal 11");
  }
  SECTION("a worker that the kernel killed, and not those that were stopped for it") {
    for (NodeRecord& node : nodes) {
      for (WorkerRecord& worker : node.workers) worker.wait_status = W_EXITCODE(0, SIGTERM);
    }
    CHECK(summary_of(nodes).findings.empty());
    odd.wait_status = W_EXITCODE(0, SIGKILL);
    expect("worker-ended-badly", "worker 10 ended with signal 9");
  }
  SECTION("libraries") {
    odd.ucx.version = "1.20.0";
    expect("worker-libraries-differ", "worker 10 loaded UCX 1.20.0");
  }
  SECTION("load") {
    *odd.cpu_ms *= 3;
    expect("worker-load-uneven", "worker 10 used over twice");
  }
  SECTION("a rail with half the others' traffic") {
    DeviceTraffic& rail = nodes[1].traffic.devices[2];
    for (std::uint64_t& total : rail.sent) total = 0;
    expect("rail-underused", "rail rdmap179s0:1 carried");
  }
  SECTION("warnings") {
    odd.ucx.warnings = {"unused variable"};
    expect("ucx-warned", "unused variable");
  }
  SECTION("an unheard worker") {
    odd.ucx = {};
    odd.not_heard_because = "UCX_LOG_FILE is set";
    expect("transports-unknown", "UCX_LOG_FILE is set");
    CHECK(summary_of(nodes).verdict == "unknown");
  }
  SECTION("a lost node") {
    nodes[1].ended = false;
    expect("record-incomplete", "/record/gpu2.json stops before the workers' end");
    CHECK(summary_of(nodes).verdict == "unknown");
    nodes[1].updated = std::time(nullptr);
    CHECK(summary_of(nodes).state == "running");
    nodes.pop_back();
    expect("record-incomplete", "/record/gpu2.json is absent");
  }
}

TEST_CASE("report: a run is sound only if it is known to be, and then on any fabric and engine") {
  std::vector<NodeRecord> nodes = made_up_records(2);
  Json step_changes = Json::object();
  std::string cluster = "{}";
  const auto verdict = [&] {
    const MadeUpRunFolder folder(nodes);
    Json step = Json::parse(std::ifstream(folder.path / "step.json"));
    step.update(step_changes);
    folder.write("step.json", dump_json(step));
    folder.write("cluster.json", cluster);
    return folder.report().summary.verdict;
  };
  const auto for_all_workers = [&](auto change) {
    for (NodeRecord& node : nodes) std::ranges::for_each(node.workers, change);
  };
  const auto end_all = [&](int status) {
    for_all_workers([&](WorkerRecord& one) { one.wait_status = status; });
  };
  const auto leave_out_ucx = [&] { for_all_workers([](WorkerRecord& one) { one.ucx = {}; }); };
  SECTION("endings") {
    end_all(W_EXITCODE(0, SIGSEGV));
    CHECK(verdict() == "failed");
    for (const int status : {W_EXITCODE(0, SIGHUP), W_EXITCODE(128 + SIGINT, 0)}) {
      end_all(status);
      CHECK(verdict() == "failed");
    }
    end_all(W_EXITCODE(128 + SIGTERM, 0));
    CHECK(verdict() == "on-fabric");
    nodes[1].workers[0].wait_status.reset();
    CHECK(verdict() == "unknown");
  }
  SECTION("a Java cluster") {
    step_changes["engine"] = "java";
    leave_out_ucx();
    end_all(W_EXITCODE(0, SIGKILL));
    CHECK(verdict() == "failed");
    cluster = R"({"faults": []})";
    CHECK(verdict() == "no-exchange");
    end_all(0);
    cluster =
        dump_json({{"faults", Findings{make_finding(Code::server_ended, "the coordinator has ended")}}});
    CHECK(verdict() == "failed");
    cluster = "{}";
    nodes.pop_back();
    CHECK(verdict() == "unknown");
  }
  SECTION("workers that start no UCX") {
    leave_out_ucx();
    CHECK(verdict() == "unknown");
    step_changes["fabric"] = "tcp";
    CHECK(verdict() == "no-exchange");
    nodes[0].workers[0].not_heard_because = "UCX_LOG_FILE is set";
    CHECK(verdict() == "unknown");
    step_changes["fabric"] = "off";
    CHECK(verdict() == "no-exchange");
  }
  SECTION("a fabric that was passed over") {
    const auto passing_over = [&](const char* message) {
      step_changes = {{"fabric", "tcp"},
                      {"findings", Findings{make_finding(Code::fabric_unusable, message)}}};
      return verdict();
    };
    CHECK(passing_over("InfiniBand is passed over: found 0, expected at least 1; down: mlx5_0:1") ==
          "on-fabric");
    CHECK(passing_over("EFA is passed over: found 0, expected 4 on g7e.48xlarge; down: a:1") == "fell-back");
  }
  SECTION("counters") {
    for (NodeRecord& node : nodes) node.traffic.devices.back().received = node.traffic.devices[0].received;
    CHECK(verdict() == "on-fabric");  // they read tables
    for (NodeRecord& node : nodes) {
      DeviceTraffic& interface = node.traffic.devices.back();
      for (std::uint64_t& total : interface.received) total *= 4;
      interface.sent = interface.received;
    }
    CHECK(verdict() == "unknown");
    CHECK(codes(summary_of(nodes).findings) == Strings{"traffic-off-fabric"});
  }
}

TEST_CASE("report: what is left of a run folder is not taken for all of it") {
  const MadeUpRunFolder folder(made_up_records(2));
  for (const char* name : {"step.json", "record/gpu2.json"}) std::filesystem::remove(folder.path / name);
  CHECK(folder.report().summary.headline.starts_with(
      "UNKNOWN: the record is missing or cut short on 1 of 2 nodes"));
}

TEST_CASE("report: a fresh record whose node has ended without finishing it is cut short") {
  std::vector<NodeRecord> nodes = made_up_records(2);
  nodes[1].node = "gpu2.example";
  nodes[1].ended = false;
  nodes[1].updated = std::time(nullptr);
  const MadeUpRunFolder folder(nodes);
  CHECK(folder.report().summary.verdict == "on-fabric");
  folder.write("record/gpu2.example.4711.0.ended", "");
  const RunSummary summary = folder.report().summary;
  CHECK(summary.verdict == "unknown");
  CHECK(summary.state == "ended");
  CHECK(codes(summary.findings) == Strings{"record-incomplete"});
}

TEST_CASE("report: where the memory lay is unknown if the worker has grown far since that was measured") {
  std::vector<NodeRecord> nodes = made_up_records(2);
  std::vector<WorkerRecord>& grown = nodes[0].workers;
  grown[1].resident_bytes_when_measured = 1U << 30U;
  grown[2].resident_bytes_when_measured /= 2;
  grown[3].resident_bytes_when_measured /= 2;
  grown[3].memory_by_numa_node = {{"0", 1U << 30U}, {"1", 1U << 30U}};
  const Json workers = parse_json(report_as_json(MadeUpRunFolder(nodes).report())).at("workers");
  CHECK(workers[0].at("local_memory_share") == 1);
  CHECK(workers[1].at("local_memory_share").is_null());
  CHECK(workers[2].at("local_memory_share").is_null());
  CHECK(workers[3].at("local_memory_share") == 0.5);
}

TEST_CASE("report: the text fits one screen, whatever goes wrong on however many nodes") {
  std::vector<NodeRecord> nodes = made_up_records(24);
  for (NodeRecord& node : nodes) {
    for (WorkerRecord& worker : node.workers) {
      if (worker.worker % 3 == 0) put_on_tcp(worker, text("tcp,{}{}", worker.worker, std::string(900, 'x')));
      worker.ucx.library = text("/{}\n\x1b[2J{}", worker.worker, std::string(290, 'y'));
      worker.wait_status = W_EXITCODE(worker.worker % 100, 0);
    }
  }
  const std::string screen = report_as_text(MadeUpRunFolder(nodes).report());
  CHECK(screen.starts_with("FELL BACK: 64 of 192 workers"));
  CHECK(mentions(screen, "[worker-fell-back]"));
  CHECK_FALSE(mentions(screen, "\x1b"));
  CHECK(static_cast<std::size_t>(std::ranges::count(screen, '\n')) <= report_rows);
  for (const std::string& line : split(screen, '\n')) CHECK(line.size() <= report_columns);
}

TEST_CASE("report: users' text stays text in the page, which loads nothing") {
  std::vector<NodeRecord> nodes = made_up_records(2);
  const std::string markup = "<img src=x>\"";
  WorkerRecord& worker = nodes[0].workers[0];
  worker.ucx.version = worker.ucx.library = nodes[0].traffic.devices[0].device = markup;
  worker.ucx.warnings = {markup};
  worker.ucx.connections[1].lanes = {"srd/" + markup};
  nodes[0].node = "<img>";
  std::vector<QueryRecord> queries = made_up_queries(2, 16);
  queries[0].query = queries[0].error = queries[1].query = "--" + markup + "\n</script>" + markup;
  queries[0].state = "FAILED";
  const MadeUpRunFolder folder(nodes, "<img>");
  write_made_up_queries(folder.path, queries);
  std::vector<RunReport> reports;
  reports.push_back(folder.report());
  reports.push_back(folder.report());
  const std::string page = report_as_html(reports[0]) +
                           comparison_as_html(reports, compare_runs({&reports[0].run, &reports[1].run}));
  CHECK(mentions(page, "&#60;img src=x&#62;&#34;"));
  CHECK_FALSE(mentions(page, "<img"));
  CHECK_FALSE(mentions(page, "://"));
}

TEST_CASE("report: a damaged file is named, and the rest is read") {
  const std::string name =
      GENERATE("step.json", "proof.json", "record/gpu2.json", "counters-gpu2.json", "queries.jsonl");
  const std::string content =
      GENERATE("", "{\"version\": 1, \"legs\": [{", "[]", "{\"version\": 2}", "\xff\xfe");
  std::vector<NodeRecord> nodes = made_up_records(2);
  put_on_tcp(nodes[0].workers[1], "tcp");
  const MadeUpRunFolder folder(nodes);
  folder.write(name, name == "queries.jsonl" ? content + "?\n" : content);
  const RunReport report = folder.report();
  REQUIRE(codes(report.run.unreadable) == Strings{"run-file-unreadable"});
  CHECK(mentions(report.run.unreadable[0].message, name));
  CHECK(parse_json(report_as_json(report)).at("workers").at(1).at("transports") == Json::array({"tcp"}));
  CHECK(mentions(report_as_html(report), "FELL BACK"));
}

TEST_CASE("report: idle rails that a node told of are shown, also where its workers did not tell") {
  std::vector<NodeRecord> nodes = made_up_records(2);
  for (WorkerRecord& worker : nodes[0].workers) worker.ucx = {};
  const MadeUpRunFolder folder(nodes);
  RailUsage moved{.node = "gpu1", .fabric = Fabric::efa, .rails = {{"a:1", {0, 0, 0, 0}}}};
  moved.interfaces["eth0"] = {.received_bytes = 1U << 22U, .sent_bytes = 1U << 22U};
  folder.write("counters-gpu1.json", dump_json(moved));
  CHECK(codes(folder.report().summary.findings) == Strings{"transports-unknown"});
  folder.write("rail-idle.txt", "");
  CHECK(codes(folder.report().summary.findings) == Strings{"rail-idle", "transports-unknown"});
}

}  // namespace presto::test
