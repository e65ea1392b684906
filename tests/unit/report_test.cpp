#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ctime>

#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "helperd/slots/report/report_views.hpp"
#include "tests/fixtures/made_up_run.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

struct MadeUpRunFolder {
  std::filesystem::path path;

  explicit MadeUpRunFolder(const std::vector<NodeRecord>& records, const char* name = "run")
      : path(std::filesystem::temp_directory_path() / text("presto-{}-{}", name, ::getpid())) {
    write_made_up_run(path, records);
  }
  ~MadeUpRunFolder() { std::filesystem::remove_all(path); }

  void write(const std::string& name, const std::string& content) const {
    std::filesystem::create_directories((path / name).parent_path());
    std::ofstream(path / name) << content;
  }
  RunReport report() const {
    RunReport made{.run = read_stored_run(path)};
    made.summary = summarize_run(made.run);
    return made;
  }
};

RunSummary summary_of(const std::vector<NodeRecord>& records) {
  return MadeUpRunFolder(records).report().summary;
}

std::string figure_of(const RunSummary& summary, std::string_view name) {
  const auto found =
      std::ranges::find(summary.figures, name, [](const auto& figure) { return figure.first; });
  return found == summary.figures.end() ? "" : found->second;
}

RunComparison compared(const MadeUpRunFolder& first, const MadeUpRunFolder& second) {
  const RunReport one = first.report();
  const RunReport other = second.report();
  RunComparison comparison = compare_runs({&one.run, &other.run});
  comparison.queries = {};  // which point into the runs
  return comparison;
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

TEST_CASE("report: the coordinator's config is compared, and the run folder's own path is not") {
  const MadeUpRunFolder first(made_up_records(1), "first");
  const MadeUpRunFolder second(made_up_records(1), "second");
  for (const auto& [folder, job] : {std::pair(&first, 1), {&second, 2}}) {
    for (const char* server : {"coordinator", "worker-0"}) {
      folder->write(text("{}/etc/node.properties", server),
                    text("node.data-dir=/runs/{}/{}/data\n", job, server));
      folder->write(text("{}/etc/jvm.config", server),
                    text("-Djava.io.tmpdir=/runs/{}/{}/tmp\n", job, server));
    }
    folder->write("coordinator/etc/config.properties", text("query.max-stage-count={}\n", job));
  }
  const std::vector<RunDifference> differences = compared(first, second).differences;
  REQUIRE(differences.size() == 1);
  CHECK(differences[0].name == "coordinator's query.max-stage-count");
}

TEST_CASE("report: a config file that is no text is named, and is not taken for one without keys") {
  const MadeUpRunFolder first(made_up_records(1), "first");
  const MadeUpRunFolder second(made_up_records(1), "second");
  for (const MadeUpRunFolder* folder : {&first, &second})
    folder->write("worker-0/etc/node.properties", "a.b=1\n");
  first.write("worker-0/etc/config.properties", "c.d=1\n");
  second.write("worker-0/etc/config.properties", std::string(6, '\0'));
  const RunComparison comparison = compared(first, second);
  CHECK(comparison.differences.empty());
  REQUIRE(comparison.unreadable.size() == 1);
  CHECK(mentions(comparison.unreadable[0].message, "worker-0/etc/config.properties: it is not text"));
}

TEST_CASE("report: a topic that some worker does not tell of is not passed off as equal") {
  std::vector<NodeRecord> nodes = made_up_records(2);
  const MadeUpRunFolder first(nodes, "first");
  nodes[1].workers[0].ucx.heard = false;
  const MadeUpRunFolder second(nodes, "second");
  const auto lacks_transports = [&](const MadeUpRunFolder& other) {
    return std::ranges::count(compared(first, other).not_compared, "transports");
  };
  CHECK(lacks_transports(first) == 0);
  CHECK(lacks_transports(second) == 1);
}

TEST_CASE("report: a worker is named if it is the slowest again and again, and not by chance") {
  const MadeUpRunFolder folder(made_up_records(2));
  const auto findings_of = [&](const std::vector<QueryRecord>& queries) {
    write_made_up_queries(folder.path, queries);
    return folder.report().summary.findings;
  };
  CHECK(findings_of(made_up_queries(64, 16)).empty());
  CHECK(findings_of(made_up_queries(2, 16, 1, 10)).empty());
  const Findings findings = findings_of(made_up_queries(10, 16, 1, 10));
  REQUIRE(codes(findings) == Strings{"worker-slowest"});
  CHECK(findings[0].nodes == Strings{"gpu2"});
  CHECK(mentions(findings[0].message, "worker 10 was the slowest in 8 of 10 queries; it has slot 2, CPUs"));
  CHECK_FALSE(QueryTally{.judged = 1000, .times_slowest = {{0, 530}, {1, 470}}}.straggler(2));
  CHECK(QueryTally{.judged = 1000, .times_slowest = {{0, 300}, {1, 700}}}.straggler(2) == 1);
}

TEST_CASE(
    "report: a query that the cluster failed makes the run unsound, and the user's own mistake does not") {
  const MadeUpRunFolder folder(made_up_records(2));
  std::vector<QueryRecord> queries = made_up_queries(3, 16);
  queries[1].state = "FAILED";
  queries[1].error_type = "USER_ERROR";
  write_made_up_queries(folder.path, queries);
  CHECK(folder.report().summary.is_sound());
  CHECK(figure_of(folder.report().summary, "Queries") == "1 FAILED, 2 FINISHED");
  queries[1].error_type = "INSUFFICIENT_RESOURCES";
  write_made_up_queries(folder.path, queries);
  CHECK(folder.report().summary.headline == "FAILED: 1 of 3 queries failed");
  CHECK(codes(folder.report().summary.findings) == Strings{"query-failed"});
}

TEST_CASE(
    "report: a killed job's queries are read up to the line that was cut, and a later line beats an "
    "earlier") {
  const MadeUpRunFolder folder(made_up_records(2));
  std::vector<QueryRecord> queries = made_up_queries(2, 16);
  const std::string first = render_query_line(queries[0]);
  queries[0].query.clear();
  queries[0].elapsed_us = 7;
  folder.write("queries.jsonl",
               first + render_query_line(queries[0]) + render_query_line(queries[1]).substr(0, 50));
  const RunReport report = folder.report();
  CHECK(codes(report.summary.findings) == Strings{"queries-incomplete"});
  const Json listed = parse_json(report_as_json(report)).at("queries");
  REQUIRE(listed.size() == 1);
  CHECK(listed[0].at("elapsed_seconds") == 7e-6);
  CHECK(listed[0].at("query").get<std::string>().starts_with("--TPCH_Q1--\nSELECT"));
  CHECK(listed[0].at("worker_shares").at(1) == 0.0625);
}

TEST_CASE(
    "report: a run is called faster only beyond the spread of its repeats, which a cold start does not "
    "widen") {
  const MadeUpRunFolder first(made_up_records(2), "first");
  const MadeUpRunFolder second(made_up_records(2), "second");
  const auto write = [](const MadeUpRunFolder& folder, const std::vector<double>& seconds,
                        const char* join_kind) {
    std::vector<QueryRecord> queries = made_up_queries(static_cast<int>(seconds.size()), 16);
    for (std::size_t i = 0; i < seconds.size(); ++i) {
      queries[i].digest = "the same";
      queries[i].session["join_distribution_type"] = join_kind;
      queries[i].elapsed_us = static_cast<std::uint64_t>(seconds[i] * 1e6);
    }
    write_made_up_queries(folder.path, queries);
  };
  const auto headline = [&](const std::vector<double>& seconds) {
    write(second, seconds, "BROADCAST");
    return compared(first, second).headline;
  };
  write(first, {9, 2, 2.5, 2.25}, "PARTITIONED");
  const Timing timing = first.report().summary.repeats.at(0).timing;
  CHECK(std::tuple(timing.count, timing.median, timing.spread) == std::tuple(4, 2.375, 0.5));
  CHECK(headline({9, 1, 1.25}).starts_with("FASTEST: presto-second"));
  CHECK(headline({3, 3.25, 3}).starts_with("FASTEST: presto-first"));
  CHECK(headline({1, 9, 1.25}).ends_with("which is within the spread"));
  CHECK(headline({1, 1}).ends_with("with under 3 repeats"));
  CHECK(compared(first, second).differences.at(0).values == Strings{"PARTITIONED", "BROADCAST"});
}

TEST_CASE("report: one text in two sessions is two queries") {
  const MadeUpRunFolder folder(made_up_records(2));
  std::vector<QueryRecord> queries = made_up_queries(23, 16);
  CHECK(queries[22].digest == queries[0].digest);
  queries[22].session["schema"] = "sf1";
  write_made_up_queries(folder.path, queries);
  const RunReport report = folder.report();
  CHECK(report.summary.repeats.at(0).name == "TPCH_Q1 schema=sf1000");
  CHECK(report.summary.repeats.at(22).name == "TPCH_Q1 schema=sf1");
}

TEST_CASE("report: no text in the CSV is a formula to a spreadsheet") {
  const MadeUpRunFolder folder(made_up_records(2));
  std::vector<QueryRecord> queries = made_up_queries(3, 16);
  queries[0].query = "=1+\"a\",\nb";
  queries[1].query = "\t@x";
  queries[2].query = "--q\n" + std::string(40000, 'x');
  write_made_up_queries(folder.path, queries);
  std::vector<RunReport> reports;
  reports.push_back(folder.report());
  const std::string csv = queries_as_csv(reports);
  CHECK(csv.starts_with("run,query,state,elapsed_seconds,"));
  for (const char* cell : {",\"'=1+\"\"a\"\",\nb\",FINISHED,", ",\"'\t@x\",", ",\"'--q\nxx"})
    CHECK(mentions(csv, cell));
  CHECK(csv.size() < 34000);
}

TEST_CASE("report: a query is read from Presto's answer, with each worker's time") {
  const QueryRecord query =
      query_of_presto(parse_presto_json(R"({"queryId": "q", "state": "FINISHED", "query": " SELECT 1\n",
    "session": {"schema": "s", "systemProperties": {"a": "1"}, "catalogProperties": {"hive": {"s3_secret": "x"}}},
    "queryStats": {"createTime": "2026-12-30T07:36:16.453Z", "endTime": "2026-12-30T07:37:46.700Z", "elapsedTime": "1.50m",
      "totalCpuTime": "435.52us", "shuffledDataSize": "1.50kB"},
    "outputStage": {"latestAttemptExecutionInfo": {"tasks": [
        {"nodeId": "w0", "stats": {"totalScheduledTimeInNanos": 2000000}},
        {"nodeId": "coordinator", "stats": {"totalScheduledTimeInNanos": 99000000}}]},
      "subStages": [{"latestAttemptExecutionInfo": {"tasks": [
        {"nodeId": "w0", "stats": {"totalScheduledTimeInNanos": 3000000}},
        {"nodeId": "w1", "stats": {"totalScheduledTimeInNanos": 7000000}}]}}]}})"),
                      {{"w0", 0}, {"w1", 1}});
  CHECK(std::tuple(query.query, query.created_ms, query.elapsed_us) ==
        std::tuple("SELECT 1", 1798616176453, 90247000));
  CHECK(std::tuple(query.cpu_us, query.exchanged_bytes, query.read_bytes) ==
        std::tuple(436U, 1536U, std::nullopt));
  CHECK(query.session == Environment{{"a", "1"}, {"hive.s3_secret", "(hidden)"}, {"schema", "s"}});
  CHECK(query.workers == std::vector{1, 0});
  CHECK(query.worker_ms == std::vector<std::uint64_t>{7, 5});
}

TEST_CASE("report: two runs differ in what was changed, and no secret is shown") {
  std::vector<NodeRecord> nodes = made_up_records(2);
  const MadeUpRunFolder first(nodes, "first");
  put_on_tcp(nodes[0].workers[1], "tcp");
  for (NodeRecord& node : nodes) node.image = "/images/new.sqsh";
  const MadeUpRunFolder second(nodes, "second");
  first.write("worker-0/etc/config.properties",
              "task.max-drivers-per-task=8\nnode.id=a\nmy.password=hunter1\n");
  second.write("worker-0/etc/config.properties",
               "task.max-drivers-per-task=9\nnode.id=b\nmy.password=hunter2\n");
  second.write("worker-0/etc/catalog/hive.properties", "hive.login=hunter3\n");
  CHECK(compared(first, first).differences.empty());
  std::vector<RunReport> reports;
  reports.push_back(first.report());
  reports.push_back(second.report());
  const RunComparison comparison = compared(first, second);
  const std::string words = comparison_as_text(reports, comparison);
  for (const char* line :
       {"transports: srd -> tcp (worker 1)\n", "image: /images/presto.sqsh -> /images/new.sqsh\n",
        "UCX_TLS: tcp,srd,cuda_copy -> tcp (worker 1)\n", "per-task: 8 -> 9 (worker 0)\n",
        "my.password: (hidden) -> (hidden)", "hive.login: (not set) -> (hidden)"}) {
    CHECK(mentions(words, line));
  }
  CHECK_FALSE(mentions(words, "node.id"));
  CHECK_FALSE(mentions(
      words + comparison_as_json(reports, comparison) + comparison_as_html(reports, comparison), "hunter"));
}

}  // namespace presto::test
