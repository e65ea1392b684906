// What the kernel refuses on a node, and what the user is told of it.
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "common/run_folder/step_files.hpp"
#include "common/system/binding.hpp"
#include "common/system/tcp_sockets.hpp"
#include "helperd/host/ports_free.hpp"
#include "tests/fixtures/made_up_reports.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

template <typename Work>
Finding finding_thrown_by(Work work) {
  try {
    work();
  } catch (...) {
    return finding_of_current_exception();
  }
  return {.code = Code::of_later_release};
}

TEST_CASE("a slot whose CPUs the kernel refuses is named") {
  const Findings findings = bind_to(3, {4095}, {}, {});
  REQUIRE_FALSE(findings.empty());
  CHECK(code_name(findings[0]) == "binding-failed");
  CHECK(findings[0].slots == IdSet{3});
}

TEST_CASE("a port that cannot be tried is not taken for free or busy") {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  const rlimit none{0, files.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &none);
  std::exception_ptr thrown;
  try {
    port_is_free(10000);
  } catch (...) {
    thrown = std::current_exception();
  }
  ::setrlimit(RLIMIT_NOFILE, &files);
  REQUIRE(thrown);
  CHECK(code_name(finding_thrown_by([&] { std::rethrow_exception(thrown); })) == "port-test-failed");
}

TEST_CASE("an exception that is no refusal is told as our own fault, with its words") {
  const Finding finding = finding_thrown_by([] { throw std::length_error("too long"); });
  CHECK(code_name(finding) == "internal-error");
  CHECK(mentions(finding.message, "too long"));
}

TEST_CASE("a proof.json for which there is no room is a warning, and step.json is still written") {
  std::string folder = "/tmp/presto-run-XXXXXX";
  REQUIRE(::mkdtemp(folder.data()) != nullptr);
  const ProofNode node{.name = "n1", .fabric = Fabric::tcp, .slots = {{.address = "192.0.2.1"}}};
  const NodeResult result{.legs = std::vector<LegResult>(500)};
  const Proof proof{.nodes = {node, node}, .rounds = {{Round{}, {result, result}}}};
  std::filesystem::create_directory(folder + "/worker-0");
  const StepRecord record = record_step({}, {}, made_up_reports(1));
  rlimit before{};
  ::getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{32768, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &small);
  const Findings findings = write_step_files(folder, record, proof);
  ::setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  CHECK(std::filesystem::exists(folder + "/step.json"));
  std::filesystem::remove_all(folder);
  REQUIRE(findings.size() == 1);
  CHECK(code_name(findings[0]) == "proof-not-saved");
}

TEST_CASE("nodes whose worker folders the first node cannot see are named") {
  std::string folder = "/tmp/presto-run-XXXXXX";
  REQUIRE(::mkdtemp(folder.data()) != nullptr);
  for (const char* seen : {"/worker-0", "/worker-16"}) std::filesystem::create_directory(folder + seen);
  const Findings findings = write_step_files(folder, record_step({}, {}, made_up_reports(3)), {});
  std::filesystem::remove_all(folder);
  REQUIRE(codes(findings) == Strings{"run-folder-not-shared"});
  CHECK(findings[0].nodes == Strings{"gpu2"});
}

}  // namespace
}  // namespace presto::test
