#include "common/record/fall_backs.hpp"

#include "common/step/rail_usage.hpp"
#include "tests/fixtures/made_up_run.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

std::string fall_back_message(const std::vector<NodeRecord>& nodes) {
  const Findings findings = find_fall_backs(judge_data_paths(nodes));
  return findings.empty() ? "" : findings[0].message;
}

}  // namespace

TEST_CASE("a worker that falls back is named with its cause, and its peers are not") {
  std::vector<NodeRecord> nodes = made_up_records(2);
  CHECK(fall_back_message(nodes).empty());
  WorkerRecord& faulty = nodes[0].workers[1];
  put_on_tcp(faulty);
  put_on_tcp(nodes[1].workers[1]);  // it talks to no other
  const std::string start = "worker 1 sent to other nodes over TCP, not EFA: ";
  SECTION("transports") {
    faulty.ucx.variables["UCX_TLS"] = "^srd";
    CHECK(fall_back_message(nodes) == start + "UCX_TLS=^srd");
    CHECK(judge_data_paths(nodes).at(9).path == DataPath::peer_fell_back);
  }
  SECTION("devices") {
    faulty.ucx.variables["UCX_NET_DEVICES"] = "eth0";
    CHECK(fall_back_message(nodes) == start + "UCX_NET_DEVICES=eth0");
  }
  SECTION("a library that cannot open the rail") {
    faulty.ucx.warnings = {
        "network device 'rdmap145s0:1' is not available, please use one or more of: 'eth0'(tcp)"};
    CHECK(fall_back_message(nodes) == start + "UCX 1.22.0 cannot use the rails");
  }
}

TEST_CASE("a worker that sends only a part of its data over TCP has fallen back") {
  std::vector<NodeRecord> nodes = made_up_records(2);
  nodes[0].workers[1].ucx.has_tcp_context = true;
  nodes[0].workers[2].ucx.connections[1].large_messages["host"] = "partly-tcp";
  CHECK(fall_back_message(nodes).starts_with("workers 1-2 sent"));
  nodes[0].traffic.devices.back().received = nodes[0].traffic.devices.back().sent = {0, 9000};
  CHECK(fall_back_message(nodes).starts_with("worker 2 sent"));
}

TEST_CASE("a worker with no cause is at fault if it dialled a sound one") {
  std::vector<NodeRecord> nodes = made_up_records(2);
  put_on_tcp(nodes[0].workers[1], "tcp");
  put_on_tcp(nodes[1].workers[1]);
  nodes[1].workers[1].tcp_peers = {nodes[0].workers[0].intent.listener};
  CHECK(fall_back_message(nodes) ==
        "workers 1,9 sent to other nodes over TCP, not EFA: no cause shows for worker 9; UCX_TLS=tcp for "
        "worker 1");
}

TEST_CASE("a worker with no cause is not blamed alone while a peer's record is missing") {
  std::vector<NodeRecord> nodes = made_up_records(2);
  nodes.pop_back();
  put_on_tcp(nodes[0].workers[1]);
  CHECK(fall_back_message(nodes).ends_with("it may lie with a peer whose record is missing"));
}

TEST_CASE("a worker that logs elsewhere is named by its variables, once a socket ties it to another node") {
  std::vector<NodeRecord> nodes = made_up_records(2);
  WorkerRecord& unheard = nodes[0].workers[1];
  unheard.ucx = {.library = "/lib/libucp.so.0", .variables = {{"UCX_TLS", "tcp"}}};
  unheard.tcp_peers = {nodes[0].workers[0].intent.listener};
  CHECK(fall_back_message(nodes).empty());
  SECTION("it dialled") {
    unheard.tcp_peers = {nodes[1].workers[0].intent.listener};
  }
  SECTION("it was dialled, by a peer that is not at fault") {
    put_on_tcp(nodes[1].workers[0]);
    nodes[1].workers[0].tcp_peers = {unheard.intent.listener};
  }
  CHECK(fall_back_message(nodes) == "worker 1 sent to other nodes over TCP, not EFA: UCX_TLS=tcp");
}

TEST_CASE("when all fall back for no cause that shows, all are named, unless nothing left the nodes") {
  std::vector<NodeRecord> nodes = made_up_records(2);
  for (NodeRecord& node : nodes) {
    for (WorkerRecord& worker : node.workers) put_on_tcp(worker);
  }
  CHECK(fall_back_message(nodes).starts_with("workers 0-15 sent"));
  for (NodeRecord& node : nodes)
    node.traffic.devices.back().received = node.traffic.devices.back().sent = {0, 9000};
  CHECK(fall_back_message(nodes).empty());
  nodes[0].workers[3].ucx.connections[0].lanes = {"tcp/uncounted0"};
  CHECK(fall_back_message(nodes).starts_with("worker 3 sent"));
}

TEST_CASE("no fall-back is seen on a TCP step, on one node, or in a worker that made no connection") {
  std::vector<NodeRecord> nodes = made_up_records(2);
  put_on_tcp(nodes[0].workers[0], "tcp");
  SECTION("tcp") {
    nodes[0].fabric = Fabric::tcp;
  }
  SECTION("one node") {
    nodes[0].node_count = 1;
  }
  SECTION("idle") {
    nodes[0].workers[0].ucx.connections.clear();
  }
  CHECK(fall_back_message(nodes).empty());
}

TEST_CASE("idle rails draw a warning only where the node sent data another way") {
  RailUsage moved{.node = "n1", .fabric = Fabric::efa, .rails = {{"a:1", {0, 0, 0, 0}}}};
  moved.interfaces["eth0"] = {.received_bytes = 9000, .sent_bytes = 9000};
  CHECK(find_idle_rails(moved).empty());
  moved.interfaces["eth0"] = {.received_bytes = 1U << 30U, .sent_bytes = 1U << 23U};  // it read files
  CHECK(find_idle_rails(moved).empty());
  moved.interfaces["eth0"] = {.received_bytes = 1U << 22U, .sent_bytes = 1U << 22U};
  CHECK(codes(find_idle_rails(moved)) == Strings{"rail-idle"});
}

}  // namespace presto::test
