#include "common/record/node_record.hpp"
#include "helperd/agent/record/cpu_budget.hpp"
#include "tests/unit/catch.hpp"

namespace presto {
namespace {

// How many samples of that cost a budget allows in that time, at one every 3 s at the most.
int samples_within(std::chrono::seconds run, std::chrono::milliseconds cost) {
  CpuBudget budget(0.002);
  const CpuBudget::Clock::time_point start(std::chrono::hours(1));
  int samples = 0;
  for (auto now = start; now < start + run; now = std::max(now + std::chrono::seconds(3), budget.free_at())) {
    budget.charge(cost, now, now - start);
    ++samples;
  }
  return samples;
}

TEST_CASE("a slow machine still gets its samples, and a long run keeps to the recorder's share") {
  using namespace std::chrono_literals;
  CHECK(samples_within(90s, 400ms) >= 12);
  CHECK(samples_within(24h, 400ms) * 0.4 < 24 * 3600 * 0.0022);
}

TEST_CASE("a walk over the pages of a worker that is ending does not replace the one before") {
  using Bytes = std::map<std::string, std::uint64_t>;
  WorkerRecord worker;
  enter_numa_placement(worker, {{"0", 4000}, {"1", 100}}, 5000);
  enter_numa_placement(worker, {{"1", 100}}, 6000);
  enter_numa_placement(worker, {}, 7000);
  CHECK(worker.memory_by_numa_node == Bytes{{"0", 4000}, {"1", 100}});
  CHECK(worker.resident_bytes_when_measured == 5000);
  enter_numa_placement(worker, {{"0", 1000}, {"1", 2000}}, 8000);
  CHECK(worker.memory_by_numa_node == Bytes{{"0", 1000}, {"1", 2000}});
  CHECK(worker.resident_bytes_when_measured == 8000);
}

}  // namespace
}  // namespace presto
