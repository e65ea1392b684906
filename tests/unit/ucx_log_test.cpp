#include "common/record/ucx_log.hpp"

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/record/fall_backs.hpp"
#include "common/record/secrets.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

std::string logged(std::string_view level, std::string_view message) {
  return text("[1798221015.308106] [n1:969  :0]      ucp_worker.c:1991 UCX  {:<5} {}\n", level, message);
}

std::string protocol_table(std::string_view connection, std::string_view operation,
                           std::string_view last_row) {
  std::string lines;
  for (const std::string& row :
       {std::string("+---+"), text("| {} |", connection), text("| {} |", operation),
        std::string("| 0..13 | eager short | tcp/eth0 |"), text("| 19998..inf | {} |", last_row)}) {
    lines += "[1798221015.308106] [n1:969  :0]   " + row + '\n';
  }
  return lines;
}

UcxEvidence evidence_in(const std::string& log) {
  UcxLogReader reader;
  for (const std::string& line : split(log, '\n')) reader.read(parse_ucx_log_line(line));
  return reader.evidence();
}

}  // namespace

TEST_CASE("UCX's log tells its library, its variables and its connections to other nodes") {
  const UcxEvidence evidence =
      evidence_in(logged("INFO", "Version 1.22.0 (loaded from /opt/my (new) ucx/libucp.so.0)") +
                  logged("INFO", "UCX_* env variables: UCX_TLS=tcp,srd UCX_MODULE_DIR=/a b UCX_API_TOKEN=x") +
                  logged("INFO", "ucp_context_0 intra-node cfg#1 tag(srd/local:1)") +
                  logged("INFO", "  ucp_context_0 inter-node cfg#2 tag(tcp/eth0)") +
                  logged("INFO", "ucp_context_0 inter-node cfg#3 tag(tcp/eth0)  ka(ud_verbs/mlx5_0:1)") +
                  logged("INFO", "ucp_context_0 inter-node cfg#4 tag(srd/a:1 srd/b:1) am(srd/a:1)"));
  CHECK(evidence.version == "1.22.0");
  CHECK(evidence.library == "/opt/my (new) ucx/libucp.so.0");
  CHECK(evidence.variables ==
        Environment{{"UCX_TLS", "tcp,srd"}, {"UCX_MODULE_DIR", "/a b"}, {"UCX_API_TOKEN", "(hidden)"}});
  CHECK(evidence.connections == std::vector<UcxConnection>{{{"tcp/eth0"}}, {{"srd/a:1", "srd/b:1"}}});
}

TEST_CASE("in the log of UCX 1.13, shared memory marks a connection within the node") {
  const UcxEvidence evidence = evidence_in(logged("INFO", "ep_cfg[1]: tag(tcp/eth0)") +
                                           logged("INFO", "ep_cfg[2]: tag(sysv/memory rc_verbs/rxe0:1)"));
  CHECK(has_tcp_alone(evidence));
}

TEST_CASE("a second UCX context with tcp alone is seen beside one on the fabric") {
  std::string log;
  for (const char* line :
       {"ucp_context_0 inter-node cfg#0 tag(tcp/eth0)", "ucp_context_0 inter-node cfg#1 tag(srd/a:1)",
        "ucp_context_1 intra-node cfg#0 tag(sysv/memory)"})
    log += logged("INFO", line);
  CHECK_FALSE(evidence_in(log).has_tcp_context);
  log += logged("INFO", "ucp_context_1 inter-node cfg#1 tag(tcp/eth0)");
  CHECK(evidence_in(log).has_tcp_context);
  CHECK_FALSE(
      evidence_in(log + logged("INFO", "ucp_context_1 intra-node cfg#2 tag(srd/a:1)")).has_tcp_context);
}

TEST_CASE("the protocol tables tell the way of large messages") {
  const auto ways = [](std::string_view operation, std::string_view row) {
    const std::string name = "ucp_context_0 inter-node cfg#4";
    return large_messages_of(
        evidence_in(logged("INFO", name + " tag(srd/a:1 tcp/eth0)") + protocol_table(name, operation, row)));
  };
  const char* host = "tagged message by ucp_tag_send* from host memory";
  CHECK(ways(host, "(?) rendezvous zero-copy read from remote | 50% on srd/a:1 and 50% on srd/b:1")
            .at("host") == "rdma");
  CHECK(ways(host, "(?) rendezvous zero-copy | srd/a:1").at("host") == "copy");
  CHECK(ways(host, "(?) rendezvous zero-copy read from remote | 90% on srd/a:1 and 10% on tcp/eth0")
            .at("host") == "partly-tcp");
  CHECK(ways("rendezvous data send from host memory to host", "zero-copy write to remote | tcp/eth0")
            .at("host") == "tcp");
  CHECK(ways("rendezvous data send from cuda/GPU0 to cuda",
             "cuda_copy, fenced write to remote, frag host | srd/a:1")
            .at("cuda") == "staged");
  CHECK(ways("tagged message by ucp_tag_send* from iov[2] host memory", "(?) rendezvous zero-copy | srd/a:1")
            .empty());
}

TEST_CASE("only the lines that our variables cause are kept from the user") {
  for (const char* level : {"WARN", "ERROR", "DEBUG"})
    CHECK_FALSE(parse_ucx_log_line(logged(level, "x")).is_for_record());
  for (const char* level : {"INFO", "DIAG"}) CHECK(parse_ucx_log_line(logged(level, "x")).is_for_record());
  CHECK_FALSE(parse_ucx_log_line("something else altogether").is_for_record());
  CHECK(parse_ucx_log_line(logged("WARN", "x")).process == 969);
}

TEST_CASE("an endless log and an endless run leave a record of bounded size") {
  UcxLogReader reader;
  const std::string quotes(2000, '"');
  for (int i = 0; i < 300; ++i) {
    for (const std::string& line :
         {logged("WARN", text("{} {}", i, quotes)),
          logged("INFO", text("inter-node cfg#{0} tag(tcp/{0}{1})", i, quotes)),
          logged("INFO", text("UCX_* env variable: UCX_V{}={}", i, quotes.substr(1500)))}) {
      reader.read(parse_ucx_log_line(line));
    }
  }
  TrafficLog log;
  log.watch("eth0", false, {0, 0, 0, 0});
  constexpr std::uint64_t samples = 200000;  // a week
  for (std::uint64_t i = 1; i <= samples; ++i) log.add(std::chrono::seconds(3 * i), {{i * 1000, i, 0, 0}});
  const Traffic& traffic = log.traffic();
  CHECK(traffic.milliseconds.size() <= max_traffic_points);
  CHECK(traffic.milliseconds.at(traffic.milliseconds.size() / 2) > samples * 3000 / 3);
  CHECK(traffic.milliseconds.at(traffic.milliseconds.size() / 2) < samples * 3000 / 3 * 2);
  CHECK(traffic.devices[0].total_received() == samples * 1000);
  const std::string file =
      render_node_record({.node = "n1", .workers = {{.ucx = reader.evidence()}}, .traffic = traffic});
  CHECK(file.size() < std::size_t{40} * 1024);
  CHECK(render_node_record(parse_node_record(file)) == file);
}

TEST_CASE("a week of a GPU's use keeps its mean and its peak in a few spans") {
  GpuUse use;
  for (std::uint32_t i = 0; i < 200000; ++i)
    use.add(i * std::uint64_t{3000}, i % 2 * 80, i == 777 ? 9000 : 100);
  CHECK(use.busy_percent.size() <= 60);
  for (const std::uint32_t percent : use.busy_percent) CHECK(std::abs(static_cast<int>(percent) - 40) <= 1);
  CHECK(use.memory_mib.at(0) == 9000);
  CHECK(use.memory_mib.at(1) == 100);
}

TEST_CASE("a counter that is reset takes nothing from the total") {
  TrafficLog log;
  log.watch("rxe0:1", true, {.received_packets = 500, .sent_packets = 0});
  for (const std::uint64_t reading : {600, 5, 25})
    log.add({}, {{.received_packets = reading, .sent_packets = 0}});
  CHECK(log.traffic().devices[0].unit == "packets");
  CHECK(log.traffic().devices[0].total_received() == 120);
}

TEST_CASE("secrets are known by their name or their form") {
  for (const char* name : {"hive.s3.aws-secret-key", "connection-password", "UCX_AUTH",
                           "fs.azure.account.key", "gcs.privateKey"}) {
    CHECK(unless_secret(name, "x") == hidden_value);
  }
  CHECK(unless_secret("url", "jdbc:mysql://me:x@db") == hidden_value);
  CHECK(unless_secret("url", "jdbc:mysql://db?password=x") == hidden_value);
  CHECK(unless_secret("http-headers", "Authorization: Basic bWU6eA") == hidden_value);
  CHECK(unless_secret("login", "a1b2c3d4e5f6a7b8c9d0e1f2") == hidden_value);
  CHECK(unless_secret("UCX_IB_PKEY", "0x7fff") == "0x7fff");
  CHECK(without_credentials("docker://me:x@registry#presto@sha256:ab?token=y") ==
        "docker://registry#presto@sha256:ab");
  CHECK(without_credentials("/images/a@b.sqsh") == "/images/a@b.sqsh");
}

}  // namespace presto::test
