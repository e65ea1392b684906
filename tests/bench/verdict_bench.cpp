// The deciding node's work, from the records as they arrive to the words that the user sees.
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "common/step/verdict.hpp"
#include "common/system/descriptor.hpp"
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

double median_of(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

bool print_goal(std::string_view measure, double figure, double goal, std::string_view unit) {
  write_all(STDOUT_FILENO, text("{:<52} {:>8.1f} {:<5} at most {} {}\n", measure, figure, unit, goal,
                                figure <= goal ? "" : "MISSED"));
  return figure <= goal;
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
  return presto::run_verdict_bench() ? 0 : 1;
}
