#include "common/step/step_file.hpp"

#include <sys/wait.h>

#include <csignal>

#include "common/run_folder/run_folder.hpp"
#include "common/step/rail_usage.hpp"
#include "common/system/files.hpp"
#include "tests/fixtures/made_up_reports.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {

TEST_CASE("a step.json of version 1 opens whole") {
  const std::string path = PRESTO_SOURCE_DIR "/tests/fixtures/step-version-1.json";
  const StepRecord record = read_step_file(path);
  CHECK(record.workers.at(1).slot.gpu->pci == "0000:11:00.0");
  CHECK(record.coordinator == "http://gpu1:8080");
  CHECK(render_step_file(record) == read_file(path, 1U << 20U));
}

TEST_CASE("workers are recorded in the order of their ids") {
  std::vector<NodeReport> reports = made_up_reports(2);
  std::swap(reports[0], reports[1]);
  const StepRecord record = record_step({}, {}, reports);
  CHECK(record.fabric == Fabric::efa);
  CHECK(record.workers.at(0).node == "gpu1");
  CHECK(record.workers.at(15).id == 15);
}

TEST_CASE("only rails that have counters and moved next to nothing are called idle") {
  const RailUsage moved{.node = "n1",
                        .fabric = Fabric::efa,
                        .rails = {{"busy:1", {.received_bytes = 1U << 30U, .sent_bytes = 0}},
                                  {"idle:1", {.received_bytes = 4096, .sent_bytes = 4096}},
                                  {"few-packets:1", {.received_packets = 9, .sent_packets = 9}},
                                  {"mute:1", {}}}};
  const Findings findings = find_idle_rails(moved);
  REQUIRE(codes(findings) == Strings{"rail-idle"});
  CHECK(findings[0].message == "the workers moved next to nothing over few-packets:1, idle:1");
}

TEST_CASE("a worker that is stopped has failed only during its start-up") {
  CHECK_FALSE(worker_failed(0, true));
  for (const int status : {W_EXITCODE(1, 0), W_EXITCODE(0, SIGSEGV), W_EXITCODE(128 + SIGABRT, 0)}) {
    CHECK(worker_failed(status, false));
  }
  for (const int status : {W_EXITCODE(0, SIGTERM), W_EXITCODE(0, SIGKILL), W_EXITCODE(128 + SIGTERM, 0)}) {
    CHECK(worker_failed(status, true));
    CHECK_FALSE(worker_failed(status, false));
  }
}

}  // namespace presto::test
