#include "common/model/port_errors.hpp"
#include "common/placement/link_health.hpp"
#include "common/preparation/prepare.hpp"
#include "common/step/rail_usage.hpp"
#include "common/step/verdict.hpp"
#include "helperd/daemon/port_history.hpp"
#include "tests/fixtures/made_up_machine.hpp"
#include "tests/fixtures/made_up_reports.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

// Two GPUs, each on a switch with a rail.
struct LinkedNode {
  Inventory inventory = machine_of({.switches = 1, .gpus = 1, .rails = 1}).inventory;

  Plan plan_for(int workers, const Environment& user = {}) const {
    return prepare({.workers = workers, .fabric = Fabric::ib}, inventory, whole_node(inventory), {}, user);
  }
  std::string said(int workers = 2) const { return render_findings(plan_for(workers).findings); }
};

using KeyTables = std::vector<std::vector<int>>;

// Of three nodes, the second has `odd`.
Findings with_partition_keys(const KeyTables& usual, const KeyTables& odd) {
  std::vector<NodeReport> reports = made_up_reports(3);
  for (NodeReport& report : reports) {
    for (Worker& worker : report.workers) worker.slot.partition_keys = &report == &reports[1] ? odd : usual;
  }
  return judge_step({}, reports, true);
}

}  // namespace

TEST_CASE_METHOD(LinkedNode, "an older slot, an idle GPU and a link that tells nothing are sound") {
  inventory.rdma_ports[0].pci_path = {{"card", 8, 8, 16, 16}, {"switch", 0, 16, 0, 32}};
  inventory.gpus[0].pci_path = {{"gpu", 16, 16, 2.5, 32}};
  CHECK(said().empty());
}

TEST_CASE_METHOD(LinkedNode,
                 "a PCIe link below what both ends can do is named once, for the slots that use it") {
  const PciLink sound{"own", 16, 16, 32, 32};
  const PciLink uplink{"0000:a0:00.0", 16, 16, 8, 32};
  inventory.gpus[1].pci_path = inventory.rdma_ports[1].pci_path = {sound, uplink};
  CHECK(codes(plan_for(2).findings) == Strings{"pcie-link-degraded"});
  CHECK(mentions(said(), "warning: slot 1: the PCIe link at 0000:a0:00.0, on the way to GPU " +
                             inventory.gpus[1].pci + ", r1:1, has trained to 8 of 32 GT/s"));
  CHECK(said(1).empty());
  CHECK(judge_links_of_node(inventory, {}).size() == 1);
  CHECK(judge_links_of_node(inventory, {.ignored_devices = {"*"}}).empty());
  inventory.gpus[0].pci_path = {{"gpu", 8, 16, 2.5, 32}};
  CHECK(mentions(said(1), "has trained to 8 of 16 lanes ["));
}

TEST_CASE("a port is named for what it counts now, in proportion to time and traffic") {
  const auto [name, count, seconds, packets, is_named] = GENERATE(
      table<std::string, std::uint64_t, int, std::uint64_t, bool>({{"link_downed", 1, 60, 0, false},
                                                                   {"link_downed", 2, 60, 0, true},
                                                                   {"link_downed", 3, 900000, 0, false},
                                                                   {"link_downed", 200, 900000, 0, true},
                                                                   {"symbol_error", 500, 36000, 0, false},
                                                                   {"symbol_error", 500, 60, 0, true},
                                                                   {"retrans_pkts", 5000, 60, 9000000, false},
                                                                   {"retrans_pkts", 5000, 60, 90000, true}}));
  const RailCounters rise{.sent_packets = packets, .errors = {{name, count}}, .seconds = seconds};
  CAPTURE(name, count, seconds);
  CHECK(judge_port_errors("r0:1", rise, Period::lately).has_value() == is_named);
}

TEST_CASE("one loss of a link during the run is named, and one before it is not") {
  const RailCounters before{.errors = {{"link_downed", 200}}};
  const RailCounters after{.errors = {{"link_downed", 201}}, .seconds = 36000};
  CHECK(mentions(render_findings(find_unstable_rails(
                     {"n2", Fabric::ib, {{"r0:1", after - before}, {"r1:1", before - before}}})),
                 "n2: rail r0:1 went down 1 time during the run [port-unstable]"));
  CHECK(find_unstable_rails({"n2", Fabric::ib, {{"r1:1", before - before}}}).empty());
}

TEST_CASE("the daemon forgets a port's errors after an hour, or when its counters are cleared") {
  PortHistory history;
  const auto rise = [&](std::int64_t minute, std::uint64_t count) {
    return history.add("r0:1", {.errors = {{"link_downed", count}}, .seconds = minute * 60})
        .errors["link_downed"];
  };
  CHECK(rise(0, 100) == 0);
  CHECK(rise(10, 105) == 5);
  CHECK(rise(69, 105) == 5);
  CHECK(rise(70, 105) == 0);
  CHECK(rise(71, 0) == 0);
  CHECK(rise(72, 3) == 3);
}

TEST_CASE("ports that share the partition which UCX takes are sound, as are those that tell no keys") {
  CHECK(with_partition_keys({{0xffff}}, {{0xffff, 0x8002}}).empty());
  CHECK(with_partition_keys({{0x7fff, 0x8021}}, {{0x8021}}).empty());
  CHECK(with_partition_keys({{0x8021}}, {{0x0021}}).empty());
  CHECK(with_partition_keys({{0x8001}, {0x8002}}, {{0x8001}, {0x8002}}).empty());
  CHECK(with_partition_keys({{0x8021}}, {}).empty());
}

TEST_CASE("a node in another partition is refused with both keys") {
  const std::string said = render_findings(with_partition_keys({{0x7fff, 0x8021}}, {{0x7fff, 0x8034}}));
  CHECK(mentions(said, "error: gpu2: InfiniBand partition key 0x7fff, 0x8034 on "));
  CHECK(mentions(said, "on gpu[1,3] have 0x7fff, 0x8021 [partitions-differ]"));
  CHECK(mentions(render_findings(with_partition_keys({{0x7fff}}, {{0x7fff}})), "error: gpu[1-3]: "));
}

TEST_CASE_METHOD(LinkedNode,
                 "a shared key that UCX would not take draws a warning, unless UCX_IB_PKEY names it") {
  for (RdmaPort& port : inventory.rdma_ports) port.partition_keys = {0x8034, 0x8021};
  const auto keys = [&](const Environment& user) { return plan_for(2, user).slots.at(0).partition_keys; };
  CHECK(mentions(render_findings(with_partition_keys({{0x8021}}, keys({}))), "warning: gpu2: "));
  CHECK(with_partition_keys({{0x8021}}, keys({{"UCX_IB_PKEY", "0x21"}})).empty());
}

}  // namespace presto::test
