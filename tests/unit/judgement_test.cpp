#include "common/judgement/judgement.hpp"

#include <cerrno>

#include "common/probing/probe_messages.hpp"
#include "common/probing/slot_probe_messages.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

constexpr std::uint64_t judged_mebibyte = std::uint64_t{1} << 20U;

// Four slots on two rails, and all that the probe sees of them on a sound node. Each test spoils something.
struct JudgedNode {
  explicit JudgedNode(Fabric fabric = Fabric::efa) {
    request.fabric = fabric;
    for (int index = 0; index < 4; ++index) {
      request.slots.push_back(
          {.index = index, .memory_bytes = 1024 * judged_mebibyte, .rails = {index < 2 ? "a:1" : "b:1"}});
    }
    seen.verbs = VerbsSeen{.library = "/usr/lib/libibverbs.so.1"};
    seen.verbs->providers = {"efa", "mlx5"};
    seen.ucx = UcxSeen{.version = "1.22.0",
                       .library = "/opt/ucx/lib/libucp.so.0.0.0",
                       .parts = {"/opt/ucx/lib/libucs.so.0.0.0", "/opt/ucx/lib/ucx/libuct_ib.so.0.0.0"},
                       .modules = {{"ib_efa", "/opt/ucx/lib/ucx/libuct_ib_efa.so.0.0.0"}},
                       .started = true};
    for (const char* rail : {"a:1", "b:1"}) {
      seen.verbs->ports.push_back(
          {.rail = rail, .provider = "efa", .rate_gbps = 400, .usual_rate_gbps = 400});
      ucx().resources.push_back({fabric == Fabric::efa ? "srd" : "rc_verbs", rail});
    }
  }

  VerbsPortSeen& port() { return seen.verbs->ports[1]; }
  UcxSeen& ucx() { return *seen.ucx; }
  Findings checks() const { return judge_node(request, seen); }

  CheckRequest request;
  NodeSeen seen;
};

// There is one finding, with this code, a fix, and `words` in its message or fix.
Finding sole_judgement(const Findings& findings, const std::string& code, const std::string& words,
                       Severity severity = Severity::error) {
  REQUIRE(codes(findings) == Strings{code});
  const Finding& finding = findings[0];
  CAPTURE(finding.message, finding.fix);
  CHECK(mentions(finding.message + ' ' + finding.fix, words));
  CHECK(finding.severity == severity);
  CHECK(!finding.fix.empty());
  return finding;
}

void expect_second_rail(const Findings& findings, const std::string& code, const std::string& words,
                        Severity severity = Severity::error) {
  const Finding finding = sole_judgement(findings, code, words, severity);
  CHECK(finding.message.starts_with("rail b:1: "));
  CHECK(finding.slots.str() == "2-3");
}

}  // namespace

TEST_CASE("a sound node draws no finding") {
  const JudgedNode node(GENERATE(Fabric::efa, Fabric::ib, Fabric::roce));
  CHECK(codes(node.checks()).empty());
}

TEST_CASE("a rail without GPUDirect is a warning for its slots, with the fabric's module") {
  const Fabric fabric = GENERATE(Fabric::efa, Fabric::ib, Fabric::roce);
  JudgedNode node(fabric);
  for (Slot& slot : node.request.slots) slot.gpu.emplace();
  node.ucx().resources.push_back({"cuda_copy", "cuda"});
  CHECK(node.checks().empty());
  node.ucx().rails_without_gpudirect = {"b:1"};
  expect_second_rail(node.checks(), "gpudirect-missing",
                     fabric == Fabric::efa ? "efa_nv_peermem" : "nvidia_peermem", Severity::warning);
  CHECK(mentions(node.checks().at(0).message, "staged through the host"));
  node.request.against_host_staging = "A=cuda in helperd.toml";
  expect_second_rail(node.checks(), "gpudirect-missing", "take out A=cuda in helperd.toml",
                     Severity::warning);
  CHECK(mentions(node.checks().at(0).message, "copies of a few KB"));
}

TEST_CASE("a verbs fault is told by its cause, with its rail and slots") {
  JudgedNode node;
  node.ucx().resources.pop_back();  // what follows from each of them
  const auto expect = [&](const char* code, const char* words) {
    expect_second_rail(node.checks(), code, words);
  };

  // From the probe's last step to its first: an earlier fault hides the later ones.
  expect("ucx-transport-missing", "no srd transport");
  node.port().register_error = "Cannot allocate memory";
  expect("verbs-register-failed", "Cannot allocate memory");
  node.port().state = "DOWN";
  expect("verbs-port-down", "replace the instance");
  node.port().state = "INIT";
  expect("verbs-port-down", "subnet manager");
  node.port().open_error = "Input/output error";
  expect("verbs-open-failed", "Input/output error");
  node.port().listed = false;
  expect("verbs-provider-missing", "provider 'efa'");
  node.port().node_errno = EACCES;
  expect("verbs-node-unusable", "mode 0666");
  node.port().node_errno = EPERM;
  expect("verbs-node-unusable", "device cgroup");
  node.port().node_errno = ENOENT;
  expect("verbs-node-unusable", "mount /dev/infiniband");
  node.port().has_uverbs = false;
  expect("verbs-node-unusable", "ib_uverbs");
  node.port().in_sysfs = false;
  expect("verbs-device-absent", "/sys/class/infiniband");
}

TEST_CASE("rails with one fault share a finding, but for the daemon") {
  JudgedNode node;
  for (VerbsPortSeen& port : node.seen.verbs->ports) port.state = "DOWN";
  CHECK(sole_judgement(node.checks(), "verbs-port-down", "rails a:1, b:1: ").slots.str() == "0-3");
  node.request.verbs_only = true;
  CHECK(node.checks().size() == 2);
}

TEST_CASE("a missing libibverbs is not blamed on each rail") {
  JudgedNode node;
  node.seen.verbs->load_error = "no such file";
  node.port().listed = false;
  sole_judgement(node.checks(), "verbs-library-missing", "no such file");
}

TEST_CASE("a port that is slower than its peers warns") {
  JudgedNode node;
  node.port().rate_gbps = 100;
  expect_second_rail(node.checks(), "rail-slow", "100 Gb/s", Severity::warning);
}

TEST_CASE("a low memlock limit is named with where to raise it") {
  JudgedNode node;
  node.seen.memlock_bytes = node.seen.hard_memlock_bytes = 65536;
  SECTION("in place of the failures that it causes") {
    node.port().register_error = node.ucx().start_error = "Cannot allocate memory";
    CHECK(mentions(sole_judgement(node.checks(), "memlock-low", "LimitMEMLOCK=infinity").message, "64 KiB"));
  }
  SECTION("where only the soft limit is low") {
    node.seen.hard_memlock_bytes.reset();
    sole_judgement(node.checks(), "memlock-low", "--propagate");
  }
  SECTION("as a warning for root, whom it does not bind") {
    node.seen.root = true;
    sole_judgement(node.checks(), "memlock-low", "anyone but root", Severity::warning);
  }
  SECTION("as a warning where it is only below a worker's memory") {
    node.seen.memlock_bytes = node.seen.hard_memlock_bytes = 512 * judged_mebibyte;
    sole_judgement(node.checks(), "memlock-limited", "512 MiB", Severity::warning);
  }
  SECTION("but not for an image") {
    node.request.image_only = true;
    CHECK(codes(node.checks()).empty());
  }
}

TEST_CASE("UCX must be 1.20 for EFA and 1.10 for the other fabrics") {
  JudgedNode efa;
  efa.ucx().version = GENERATE("1.19.1", "1.3.0", "unknown");
  sole_judgement(efa.checks(), "ucx-too-old", "Use UCX 1.20 or later");
  efa.ucx().version = GENERATE("1.20.0", "2.0.0");
  CHECK(codes(efa.checks()).empty());

  JudgedNode infiniband(Fabric::ib);
  infiniband.ucx().version = "1.13.1";
  CHECK(codes(infiniband.checks()).empty());
  infiniband.ucx().version = "1.9.0";
  sole_judgement(infiniband.checks(), "ucx-too-old", "Use UCX 1.10 or later");
}

TEST_CASE("a worker's program that is not found casts doubt on the UCX that was checked") {
  JudgedNode node;
  node.seen.absent_program = "presto_server";
  sole_judgement(node.checks(), "worker-program-absent", "presto_server is not found", Severity::warning);
}

TEST_CASE("a site's pin and prefix match whole components") {
  JudgedNode node;
  node.request.policy = {GENERATE("1.22", "1.22.0"), GENERATE("/opt/ucx", "/opt/ucx/", "/")};
  CHECK(codes(node.checks()).empty());
  node.request.policy = {.version = "1.2"};
  sole_judgement(node.checks(), "ucx-version-pinned", "is UCX 1.22.0, and this site requires 1.2");
  node.request.policy = {.prefix = "/opt/uc"};
  sole_judgement(node.checks(), "ucx-wrong-prefix", "requires it from /opt/uc");
}

TEST_CASE("a UCX that is absent, mixed or incomplete is told apart") {
  JudgedNode node;
  const auto expect = [&](const char* code, const char* words) {
    sole_judgement(node.checks(), code, words);
  };
  node.ucx().modules[0].error = "libefa.so.1: cannot open shared object file";
  expect("ucx-module-missing", "does not load: libefa.so.1");
  node.ucx().modules[0].error = "undefined symbol: uct_ib_ops";
  expect("ucx-mixed", "uct_ib_ops");
  node.ucx().modules[0] = {"ib_efa"};
  expect("ucx-module-missing", "--with-efa");
  node.ucx().parts.emplace_back("/usr/lib/ucx/libuct_cma.so.0");
  expect("ucx-mixed", "/opt/ucx/lib and /usr/lib");
  node.ucx().load_error = "undefined symbol: ucs_x";
  expect("ucx-mixed", "ucs_x");
  node.ucx().load_error = "libucp.so.0: cannot open shared object file";
  expect("ucx-missing", "--presto-ucx=off");
}

TEST_CASE("GPU workers need UCX's CUDA support, and an image no driver") {
  JudgedNode node;
  node.request.slots[0].gpu.emplace();
  sole_judgement(node.checks(), "ucx-cuda-missing", "no transport cuda_copy");
  node.ucx().resources.push_back({"cuda_copy", "cuda"});
  CHECK(codes(node.checks()).empty());
  node.ucx().modules.push_back({"cuda", "/opt/ucx/lib/ucx/libuct_cuda.so", "libnvidia-ml.so.1: cannot open"});
  sole_judgement(node.checks(), "ucx-cuda-missing", "libnvidia-ml.so.1");
  node.request.image_only = true;
  CHECK(codes(node.checks()).empty());
}

TEST_CASE("a UCX that does not start or listen is named") {
  JudgedNode node;
  node.ucx().listeners = {{0, ""}, {1, "Address already in use"}, {3, "Address already in use"}};
  CHECK(sole_judgement(node.checks(), "ucx-listener-failed", "already in use").slots.str() == "1,3");
  node.ucx().start_error = "Invalid parameter";
  sole_judgement(node.checks(), "ucx-start-failed", "Invalid parameter");
}

TEST_CASE("the address's device needs tcp where connections are set up over nothing else") {
  JudgedNode node(GENERATE(Fabric::efa, Fabric::ib));
  node.request.slots[2].address_device = "br0";
  CHECK(node.checks().empty() == (node.request.fabric == Fabric::ib));
  node.ucx().setup_setting = "tcp";
  CHECK(sole_judgement(node.checks(), "ucx-address-unusable", "no tcp transport on br0").slots.str() == "2");
  node.ucx().resources.push_back({"tcp", "br0"});
  CHECK(codes(node.checks()).empty());
}

TEST_CASE("an image needs a provider for its fabric") {
  const bool efa = GENERATE(true, false);
  JudgedNode node(efa ? Fabric::efa : Fabric::roce);
  node.request.image_only = true;
  node.seen.verbs->providers = {efa ? "mlx5" : "efa"};
  sole_judgement(node.checks(), "verbs-provider-missing", "ibverbs-providers");
  node.seen.verbs->linked_providers = {"efa", "mlx5"};
  sole_judgement(node.checks(), "verbs-provider-missing", efa ? "only 'efa'" : "only 'mlx5'",
                 Severity::warning);
}

TEST_CASE("a counter that was reset in between has no difference") {
  const RailCounters moved = RailCounters{500, 10, 7} - RailCounters{200, 900, {}, 3};
  CHECK(moved.received_bytes == 300U);
  CHECK(!moved.sent_bytes);
  CHECK(!moved.received_packets);
  CHECK(!moved.sent_packets);
}

TEST_CASE("a probe's line of another version or shape is not read") {
  CHECK(decode_line<DialOrder>(encode_line(DialOrder{.callers = 3}))->callers == 3);
  CHECK(
      !decode_line<DialOrder>(GENERATE("", "[]", "{}", R"({"version":2})", R"({"version":1,"token":"5"})")));
}

}  // namespace presto::test
