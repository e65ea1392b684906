#include "common/base/json.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/made_up_run_folder.hpp"

namespace presto::test {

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

}  // namespace presto::test
