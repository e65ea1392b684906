// The deciding node's work, from the records as they arrive to the words that the user sees.
#include <algorithm>
#include <chrono>

#include "common/base/json.hpp"
#include "common/step/verdict.hpp"
#include "tests/bench/figures.hpp"
#include "tests/fixtures/made_up_fabric.hpp"
#include "tests/fixtures/made_up_reports.hpp"

namespace presto {
namespace {

// Every node has a warning, and every hundredth lacks rails.
std::vector<std::string> records_of_step(int nodes) {
  std::vector<std::string> records;
  for (NodeReport& report : test::made_up_reports(nodes)) {
    report.findings += make_finding(Code::rail_far, "its rail is on another socket", "Name a nearer one.");
    if (records.size() % 100 == 17) report.shape.rails = 1;
    records.push_back(encode_report(report));
  }
  return records;
}

double milliseconds_to_decide(const std::vector<std::string>& records) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<NodeReport> reports;
  reports.reserve(records.size());
  for (const std::string& record : records) reports.push_back(decode_report(record));
  const std::string words = render_findings(judge_step({}, reports));
  const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
  if (std::count(words.begin(), words.end(), '\n') != 4) throw std::logic_error("not two findings: " + words);
  return taken.count();
}

// One rail of one node is dead. The proof is as it stands after the last round.
Proof proof_of_step(int nodes) {
  Proof proof;
  test::MadeUpFabric{.nodes = nodes,
                     .outcome =
                         [](const test::PaperLeg& leg) {
                           return leg.uses(17, "rail2:1") ? LegOutcome::silent : LegOutcome::passed;
                         }}
      .prove(proof);
  return proof;
}

std::vector<std::string> result_records_of(const Proof& proof) {
  std::vector<std::string> records;
  for (const NodeResult& result : proof.rounds.front().nodes) records.push_back(dump_json(result));
  return records;
}

double milliseconds_to_judge(Proof proof, const std::vector<std::string>& records) {
  const auto start = std::chrono::steady_clock::now();
  for (std::size_t node = 0; node < records.size(); ++node)
    parse_json(records[node]).get_to(proof.rounds.front().nodes[node]);
  const Findings findings = judge(proof, schedule(static_cast<int>(records.size()), false)).findings;
  const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
  if (findings.size() != 1) throw std::logic_error("not one finding: " + render_findings(findings));
  return taken.count();
}

bool run_judge_bench() {
  constexpr int rounds = 9;
  const Proof thousand = proof_of_step(1000);
  const Proof ten_thousand = proof_of_step(10000);
  const std::vector<std::string> few_records = result_records_of(thousand);
  const std::vector<std::string> many_records = result_records_of(ten_thousand);
  std::vector<double> small;
  std::vector<double> large;
  for (int round = 0; round < rounds; ++round) {
    small.push_back(milliseconds_to_judge(thousand, few_records));
    large.push_back(milliseconds_to_judge(ten_thousand, many_records));
  }
  const bool met =
      print_goal("decoding and judging the legs of 1,000 nodes x 8", median_of(small), 200, "ms");
  return print_goal("10,000 nodes, against that", median_of(large) / median_of(small), 12, "x") && met;
}

bool run_verdict_bench() {
  constexpr int rounds = 21;
  const std::vector<std::string> thousand = records_of_step(1000);
  const std::vector<std::string> ten_thousand = records_of_step(10000);
  std::vector<double> small;
  std::vector<double> large;
  for (int round = 0; round < rounds; ++round) {
    small.push_back(milliseconds_to_decide(thousand));
    large.push_back(milliseconds_to_decide(ten_thousand));
  }
  const auto bytes = static_cast<double>(encode_report(test::made_up_report(10000)).size());
  bool met = print_goal("decoding, merging and deciding 1,000 nodes x 8 slots", median_of(small), 50, "ms");
  met &= print_goal("10,000 nodes, against that", median_of(large) / median_of(small), 12, "x");
  met &= print_goal("a node's report of 8 GPU slots", bytes, 2048, "bytes");
  return met;
}

}  // namespace
}  // namespace presto

int main() {
  const bool met = presto::run_verdict_bench();
  return presto::run_judge_bench() && met ? 0 : 1;
}
