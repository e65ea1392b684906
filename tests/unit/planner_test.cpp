#include "common/placement/planner.hpp"

#include "common/base/strings.hpp"
#include "common/model/options.hpp"
#include "common/placement/plan_table.hpp"
#include "tests/fixtures/made_up_machine.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

// A machine with a grant and a site, and what comes of planning on it.
struct PlannedNode {
  explicit PlannedNode(const MachineShape& shape) : machine(machine_of(shape)) {}

  void run(const OptionValues& options) { planned = plan(parse_request(options), inventory, grant, site); }

  // One word per slot.
  std::string each(std::string (*word)(const Slot&)) const {
    Strings words;
    for (const Slot& slot : planned.slots) words.push_back(word(slot));
    return join(words, " ");
  }
  std::string cpus() const {
    return each([](const Slot& slot) { return slot.cpus.str(); });
  }
  std::string nodes() const {
    return each([](const Slot& slot) { return slot.numa_nodes.str(); });
  }
  std::string gpus() const {
    return each([](const Slot& slot) { return slot.gpu ? slot.gpu->cuda_id : "-"; });
  }
  std::string rails() const {
    return each([](const Slot& slot) { return join(slot.rails, "+"); });
  }
  std::string addresses() const {
    return each([](const Slot& slot) { return slot.address; });
  }
  std::string said() const { return render_findings(planned.findings); }

  MadeUpMachine machine;
  Inventory& inventory = machine.inventory;
  Grant grant = whole_node(inventory);
  Site site;
  Plan planned;
};

TEST_CASE("CPU workers go in blocks over the nodes and take whole cores") {
  PlannedNode node({});
  node.run({{"workers", "4"}});
  CHECK(node.nodes() == "0 0 1 1");
  CHECK(node.cpus() == "0-1,8-9 2-3,10-11 4-5,12-13 6-7,14-15");
  CHECK(node.planned.slots[0].memory_bytes == MadeUpMachine::node_memory / 2);
}

TEST_CASE("CPU workers of very different sizes draw a note") {
  PlannedNode node({});
  node.run({{"workers", "3"}, {"ucx", "off"}});
  CHECK(mentions(node.said(), "note: the workers get from 4 to 8 CPUs"));
  CHECK(mentions(node.said(), "[slots-uneven]"));
  node.run({{"workers", "4"}, {"ucx", "off"}});
  CHECK(node.said().empty());
}

TEST_CASE("few CPU workers get neighbouring nodes, and spare ones are spread over the sockets") {
  PlannedNode node({.nodes = 4});
  node.run({{"workers", "2"}});
  CHECK(node.nodes() == "0-3 4-7");
  node.run({{"workers", "10"}});
  CHECK(node.nodes() == "0 0 1 2 3 4 4 5 6 7");
}

TEST_CASE("bind widens a GPU worker to its socket or to the grant") {
  PlannedNode node({.nodes = 2, .cores = 2, .switches = 1, .gpus = 1});
  node.run({{"workers", "2"}, {"ucx", "off"}});
  CHECK(node.cpus() == "0-1,8-9 4-5,12-13");
  node.run({{"workers", "2"}, {"bind", "socket"}});
  CHECK(node.cpus() == "0-3,8-11 4-7,12-15");
  CHECK(node.nodes() == "0-1 2-3");
  node.run({{"workers", "2"}, {"bind", "off"}});
  CHECK(node.cpus() == "0-15 0-15");
}

TEST_CASE("a worker's memory keeps to the granted nodes and to its share of the limit") {
  PlannedNode node({});
  node.grant.memory_nodes = {1};
  node.grant.memory_limit_bytes = 6000;
  node.run({{"workers", "2"}, {"ucx", "off"}});
  CHECK(node.nodes() == "1 1");
  CHECK(node.planned.slots[1].memory_bytes == 3000);
  CHECK(codes(node.planned.findings) == Strings{"memory-far"});
}

TEST_CASE("reserved huge pages are no worker's memory") {
  PlannedNode node({});
  node.inventory.numa_nodes[0].huge_page_bytes = MadeUpMachine::node_memory / 4;
  node.run({{"workers", "2"}});
  CHECK(node.planned.slots.at(0).memory_bytes == MadeUpMachine::node_memory / 4 * 3);
  CHECK(node.planned.slots.at(1).memory_bytes == MadeUpMachine::node_memory);
}

TEST_CASE("NUMA nodes that GPU workers leave unused draw a note, where binding to sockets would use them") {
  PlannedNode node({.nodes = 2});
  for (const int home : {1, 3}) node.machine.add_gpu(node.machine.on_node(home));
  node.grant = whole_node(node.inventory);
  node.run({{"workers", "2"}, {"ucx", "off"}});
  CHECK(mentions(node.said(), "NUMA nodes 0,2 unused [numa-nodes-idle]"));
  CHECK(mentions(node.said(), "--presto-bind=socket"));
  node.run({{"workers", "2"}, {"ucx", "off"}, {"bind", "socket"}});
  CHECK(node.said().empty());
  node.grant.cpus = node.inventory.numa_nodes[1].cpus | node.inventory.numa_nodes[2].cpus;
  node.run({{"workers", "1"}, {"ucx", "off"}});
  CHECK(node.said().empty());
}

TEST_CASE("fewer workers than GPUs are spread over nodes and rails, and more are refused") {
  PlannedNode node({.switches = 2, .gpus = 2, .rails = 1});
  node.run({{"workers", "2"}});
  CHECK(node.gpus() == "0 4");
  node.run({{"workers", "4"}});
  CHECK(node.gpus() == "0 2 4 6");
  node.run({{"workers", "9"}});
  CHECK(mentions(node.said(), "9 workers need a GPU each, and there are only 8 GPUs to use [gpus-too-few]"));
  CHECK(node.planned.slots.empty());
}

TEST_CASE("where the machine tells no locality, GPUs and nodes are taken evenly, with a warning") {
  PlannedNode node({});
  for (int gpu = 0; gpu < 8; ++gpu) node.machine.add_gpu(node.machine.anywhere());
  node.grant = whole_node(node.inventory);
  node.run({{"workers", "4"}, {"ucx", "off"}});
  CHECK(node.gpus() == "0 2 4 6");
  CHECK(node.nodes() == "0 0 1 1");
  CHECK(codes(node.planned.findings) == Strings{"locality-unknown"});
}

TEST_CASE("a part-node job takes the GPU beside its cores, and is warned if it has none") {
  PlannedNode node({.switches = 1, .gpus = 1, .rails = 1});
  node.grant.cpus = {4, 12};
  node.run({{"workers", "1"}, {"ucx", "ib"}});
  CHECK(node.gpus() == "1");
  CHECK(node.said().empty());
  node.grant.gpus.pop_back();
  node.run({{"workers", "1"}, {"ucx", "ib"}});
  CHECK(node.cpus() == "4,12");
  CHECK(codes(node.planned.findings) == Strings{"gpu-far"});
}

TEST_CASE("where Slurm gave each task its GPUs, a slot has one of its task's, numbered as its CUDA does") {
  PlannedNode node({.switches = 1, .gpus = 2});
  node.grant.task_gpus = {{.granted = {2, 3}, .visible = {2, 3}}, {.granted = {2}, .visible = {2}}};
  node.run({{"workers", "2"}});
  CHECK(node.planned.slots.at(0).gpu->pci == node.inventory.gpus[3].pci);
  CHECK(node.gpus() == "1 0");
  node.grant.task_gpus[0].granted = {2};
  node.run({{"workers", "2"}});
  CHECK(mentions(node.said(), "Slurm's GPU binding leaves a worker without a GPU of its own"));
}

TEST_CASE("four rails beside one GPU all go to its slot") {
  PlannedNode node({.switches = 1, .gpus = 1, .rails = 4});
  node.run({{"workers", "2"}});
  CHECK(node.rails() == "r0:1+r1:1+r2:1+r3:1 r4:1+r5:1+r6:1+r7:1");
}

TEST_CASE("a rail that is down is never assigned, and the slot is told why it got a far one") {
  PlannedNode node({.switches = 1, .gpus = 1, .rails = 1});
  node.inventory.rdma_ports[0].down = true;
  node.run({{"workers", "2"}, {"ucx", "ib"}});
  CHECK(node.rails() == "r1:1 r1:1");
  CHECK(node.planned.slots[0].why == "on another socket; nearer but down: r0:1; 2 slots share it");
  CHECK(codes(node.planned.findings) == Strings{"rail-down", "rail-far"});
  node.run({{"workers", "2"}, {"rails", "r0"}});
  CHECK(mentions(node.said(), "rail r0:1 is down [rail-unusable]"));
}

TEST_CASE("CPU workers are warned where several rails could be anywhere") {
  PlannedNode node({});
  for (int rail = 0; rail < 2; ++rail) node.machine.add_rail(Fabric::ib, node.machine.anywhere());
  node.run({{"workers", "4"}, {"ucx", "ib"}});
  CHECK(node.rails() == "r0:1 r0:1 r1:1 r1:1");
  CHECK(codes(node.planned.findings) == Strings{"locality-unknown"});
}

TEST_CASE("the site's list hides rails and GPUs by name, port or PCI address") {
  PlannedNode node({.sockets = 1, .switches = 1, .gpus = 2, .rails = 4});
  node.site.ignored_devices = {"r0", "r[1]:1", node.inventory.rdma_ports[2].pci, node.inventory.gpus[0].pci};
  CHECK(natural_worker_count({}, node.inventory, node.grant, node.site) == 1);
  node.run({{"workers", "1"}});
  CHECK(node.rails() == "r3:1");
  CHECK(node.gpus() == "1");
  node.site.ignored_devices = {"r*"};
  node.run({{"workers", "1"}});
  CHECK(node.planned.fabric == Fabric::tcp);
  node.run({{"workers", "1"}, {"ucx", "ib"}});
  CHECK(mentions(node.said(), "ignored by the site: r0:1, r1:1, r2:1, r3:1 [rails-missing]"));
}

TEST_CASE("rails by hand are taken as given, and an unknown one is refused with the choices") {
  PlannedNode node({.switches = 1, .rails = 2});
  node.run({{"workers", "2"}, {"rails", "r1+r0:1,r0"}});
  CHECK(node.rails() == "r1:1+r0:1 r0:1");
  CHECK(mentions(node.said(), "slot 1: rail r0:1 is on another socket"));
  node.run({{"workers", "2"}, {"rails", "r0:2"}});
  CHECK(mentions(node.said(), "there is no InfiniBand rail 'r0:2' [rail-unknown]"));
  CHECK(mentions(node.said(), "r0:1, r1:1, r2:1, r3:1"));
}

TEST_CASE("auto prefers EFA to InfiniBand to RoCE, and warns of one that is all down") {
  PlannedNode node({});
  for (const Fabric fabric : {Fabric::roce, Fabric::ib, Fabric::efa}) {
    node.machine.add_rail(fabric, node.machine.on_node(0));
    node.run({{"workers", "1"}});
    CHECK(node.planned.fabric == fabric);
  }
  node.inventory.rdma_ports.pop_back();
  node.inventory.rdma_ports[1].down = true;
  node.run({{"workers", "1"}});
  CHECK(node.planned.fabric == Fabric::roce);
  CHECK(codes(node.planned.findings) == Strings{"fabric-unusable", "fabric-chosen"});
}

TEST_CASE("auto refuses a dead fabric that the node is known to have, and passes over any other") {
  PlannedNode node({});
  const Fabric fabric = GENERATE(Fabric::efa, Fabric::ib);
  node.machine.add_rail(fabric, node.machine.on_node(0));
  RdmaPort& port = node.inventory.rdma_ports.at(0);
  port.down = true;
  const auto is_refused = [&] {
    node.run({{"workers", "1"}});
    return has_error(node.planned.findings);
  };
  CHECK(is_refused() == (fabric == Fabric::efa));
  CHECK(mentions(node.said(), "[fabric-unusable]"));
  SECTION("it has carried data") {
    port.was_in_use = true;
  }
  SECTION("the site expects it") {
    node.site.expected_rails[std::string(name_of(fabric))] = 1;
  }
  SECTION("the site lists it") {
    node.site.fabric_devices = {port.device};
  }
  CHECK(is_refused());
  CHECK(mentions(node.said(), "--presto-ucx=tcp"));
  node.site.ignored_devices = {port.device};
  CHECK_FALSE(is_refused());
}

TEST_CASE("an instance that was launched without EFAs runs on TCP, with a warning") {
  PlannedNode node({});
  node.inventory.instance_type = "g5.8xlarge";
  node.run({{"workers", "1"}});
  CHECK(node.planned.fabric == Fabric::tcp);
  CHECK(mentions(node.said(), "warning: EFA is passed over"));
}

TEST_CASE("too few EFAs are refused with found, expected and the network cards to attach") {
  PlannedNode node({.sockets = 1, .switches = 1, .rails = 1, .fabric = Fabric::efa});
  node.inventory.instance_type = "p6-b300.48xlarge";
  node.run({{"workers", "1"}, {"ucx", "efa"}});
  CHECK(mentions(node.said(), "found 1 EFA device, expected 16 on p6-b300.48xlarge [rails-missing]"));
  CHECK(mentions(node.said(), "each NetworkCardIndex 1-16"));
  node.run({{"workers", "1"}, {"ucx", "efa"}, {"rails", "r0"}});
  CHECK(mentions(node.said(), "warning: found 1 EFA device"));
  node.site.expected_rails["efa"] = 1;
  node.run({{"workers", "1"}, {"ucx", "efa"}});
  CHECK(node.said().empty());
}

TEST_CASE("the address is the rail's own where it has one, else the primary, unless it is asked for") {
  PlannedNode node({.switches = 1, .rails = 1});
  node.machine.add_interface("ib1", "10.1.0.1/16", node.machine.on_node(1))
      .addresses.emplace_back("fd00::1/64");
  node.inventory.rdma_ports[1].net_devices = {"ib1"};
  const auto addresses_for = [&](const char* wish) {
    node.run({{"workers", "2"}, {"address", wish}});
    return node.addresses();
  };
  node.run({{"workers", "2"}});
  CHECK(node.addresses() == "10.0.0.1 10.1.0.1");
  CHECK(addresses_for("eth0") == "10.0.0.1 10.0.0.1");
  CHECK(addresses_for("ib1,eth0") == "10.1.0.1 10.0.0.1");
  CHECK(addresses_for("10.0.0.0/8") == "10.0.0.1 10.1.0.1");
  CHECK(addresses_for("fd00::/9") == "fd00::1 fd00::1");
  CHECK(addresses_for("10.2.0.0/15").empty());
  CHECK(mentions(node.said(), "[address-missing]"));
  CHECK(addresses_for("ib7").empty());
  CHECK(mentions(node.said(), "[interface-unknown]"));
}

TEST_CASE("TCP uses further cards of the primary's model, and any other only when asked") {
  PlannedNode node({});
  node.inventory.net_devices[0].pci_id = "1d0f:ec20";
  node.machine.add_interface("eth1", "10.0.1.1/24", node.machine.on_node(1)).pci_id = "8086:1521";
  node.run({{"workers", "2"}, {"ucx", "tcp"}});
  CHECK(node.rails() == "eth0 eth0");
  node.run({{"workers", "2"}, {"ucx", "tcp"}, {"address", "10.0.0.0/16"}});
  CHECK(node.rails() == "eth0 eth1");
  node.inventory.net_devices[1].pci_id = "1d0f:ec20";
  node.run({{"workers", "2"}, {"ucx", "tcp"}});
  CHECK(node.addresses() == "10.0.0.1 10.0.1.1");
}

TEST_CASE("where the rails' addresses cannot work, every slot takes the node's, and for TCP its interface") {
  PlannedNode node({.switches = 1, .rails = 1});
  node.inventory.net_devices[0].pci_id = "1d0f:ec20";
  node.machine.add_interface("eth1", "10.0.1.1/24", node.machine.on_node(1)).pci_id = "1d0f:ec20";
  node.inventory.rdma_ports[1].net_devices = {"eth1"};
  for (const auto& [fabric, rails] : {std::pair{Fabric::tcp, "eth0 eth0"}, {Fabric::ib, "r0:1 r1:1"}}) {
    node.planned =
        plan({.workers = 2, .fabric = fabric, .node_address = true}, node.inventory, node.grant, {});
    CHECK(node.rails() == rails);
    CHECK(node.addresses() == "10.0.0.1 10.0.0.1");
  }
}

TEST_CASE("the table leaves out empty columns and wraps a long list of rails") {
  const Slot many{.cpus = {0, 1}, .numa_nodes = {0}, .rails = {"a", "b", "c", "d", "e"}, .why = "near"};
  const Slot none{.index = 1, .cpus = {2}, .numa_nodes = {8}, .memory_bytes = 3U << 29U};
  CHECK(render_plan_table({{.slot = many}, {.slot = none}}) ==
        "SLOT  CPUS  NUMA  MEMORY   RAILS     WHY\n"
        "0     0-1   0     0.0 GiB  a+b+c+d+  near\n"
        "                           e\n"
        "1     2     8     1.5 GiB  -         -\n");
}

}  // namespace
}  // namespace presto::test
