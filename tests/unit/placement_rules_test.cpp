// The rules of placement, judged on generated machines and on captures of real ones.
#include <cstdlib>

#include "common/base/strings.hpp"
#include "common/placement/balanced_matching.hpp"
#include "common/system/files.hpp"
#include "helperd/inventory/discovery.hpp"
#include "tests/fixtures/made_up_server.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/placement_judge.hpp"

namespace presto::test {
namespace {

// Uneven nodes with sparse numbers, memory-only nodes, nested switches, dead ports and mixed fabrics.
Inventory random_machine(SeededDice& dice) {
  MadeUpMachine machine;
  std::vector<int> nodes;
  const int sockets = dice.from(1, 3);
  const int threads = dice.from(1, 3);
  for (int socket = 0; socket < sockets; ++socket) {
    for (int node = dice.from(1, 3); node > 0; --node) {
      machine.add_node(nodes.emplace_back(8 * node + socket), socket, dice.from(1, 5), threads);
    }
    if (dice.one_in(4)) machine.add_node(250 + socket, socket, 0);
  }
  const bool tells_locality = !dice.one_in(8);
  std::vector<Locality> places;
  for (int left = dice.from(1, 6); left > 0; --left) {
    if (!tells_locality || dice.one_in(20)) {
      places.push_back(machine.anywhere());
    } else {
      places.push_back(dice.one_in(6) ? machine.on_socket(dice.from(0, sockets - 1))
                                      : machine.on_node(dice.pick(nodes)));
    }
    while (dice.one_in(2)) places.push_back(machine.new_switch(dice.pick(places)));
  }
  for (int left = dice.from(0, 8); left > 0; --left) machine.add_gpu(dice.pick(places));
  for (int left = dice.from(0, 8); left > 0; --left) {
    const Fabric fabric = dice.one_in(6) ? Fabric::roce : Fabric::ib;
    RdmaPort& port = machine.add_rail(fabric, dice.pick(places));
    port.down = dice.one_in(5);
  }
  machine.add_interface("eth0", "10.0.0.1/24", dice.pick(places));
  return machine.inventory;
}

Grant random_grant(SeededDice& dice, const Inventory& inventory) {
  Grant grant = whole_node(inventory);
  if (dice.one_in(2)) return grant;
  const bool whole_cores = !dice.one_in(4);
  grant.cpus = dice.pick(inventory.cores).cpus;
  for (const Core& core : inventory.cores) {
    if (dice.one_in(2)) grant.cpus |= whole_cores ? core.cpus : IdSet{core.cpus.front()};
  }
  std::erase_if(grant.gpus, [&](const std::string&) { return dice.one_in(3); });
  return grant;
}

std::string summary_of(const Plan& planned) {
  std::string summary;
  for (const Slot& slot : planned.slots) {
    summary += text("cpus {} nodes {} gpu {} rails {}\n", slot.cpus.str(), slot.numa_nodes.str(),
                    slot.gpu ? slot.gpu->pci : "-", join(slot.rails, "+"));
  }
  return summary + render_findings(planned.findings);
}

Plan judged_plan(const Request& request, const Inventory& inventory, const Grant& grant) {
  Plan planned = plan(request, inventory, grant, {});
  const Strings broken = broken_rules(request, inventory, grant, planned);
  if (!broken.empty()) {
    FAIL(text("{} workers, ucx {}, gpus {}, bind {} break:\n{}\n{}", request.workers, name_of(request.fabric),
              request.gpus, static_cast<int>(request.bind), join(broken, "\n"), summary_of(planned)));
  }
  return planned;
}

// Returns how many of the plans were not refused.
int judge_many_requests(const Inventory& inventory) {
  const Grant grant = whole_node(inventory);
  int placed = 0;
  const auto judge = [&](const Request& request) {
    placed += judged_plan(request, inventory, grant).slots.empty() ? 0 : 1;
  };
  for (const bool gpus : {true, false}) {
    if (gpus && inventory.gpus.empty()) continue;
    for (const int workers : {1, 2, 3, 4, 5, 8, 12, 16}) {
      for (const Bind bind : {Bind::numa, Bind::socket})
        judge({.workers = workers, .gpus = gpus, .bind = bind});
    }
    judge({.workers = 2, .gpus = gpus, .bind = Bind::off});
    for (const Fabric fabric : {Fabric::efa, Fabric::ib, Fabric::roce, Fabric::tcp, Fabric::off}) {
      judge({.workers = 2, .fabric = fabric, .gpus = gpus});
    }
  }
  return placed;
}

TEST_CASE("plans for generated machines and grants keep every rule, and repeat") {
  const char* wanted = std::getenv("PRESTO_SEEDS");
  const auto seeds = parse_integer(wanted != nullptr ? wanted : "").value_or(draws(1500));
  int placed = 0;
  // On this one, choosing GPUs one by one overloads a rail.
  std::vector<unsigned> all{13541};
  for (unsigned seed = 0; seed < seeds; ++seed) all.push_back(seed);
  for (const unsigned seed : all) {
    INFO("seed " << seed);
    SeededDice dice(seed);
    const Inventory inventory = random_machine(dice);
    const Grant grant = random_grant(dice, inventory);
    const Request request{
        .workers = dice.from(1, dice.one_in(4) ? 20 : 6),
        .fabric = dice.pick<Fabric>({Fabric::automatic, Fabric::automatic, Fabric::ib, Fabric::roce}),
        .gpus = !dice.one_in(3),
        .bind = dice.pick<Bind>({Bind::numa, Bind::numa, Bind::numa, Bind::socket, Bind::off})};
    const Plan planned = judged_plan(request, inventory, grant);
    placed += planned.slots.empty() ? 0 : 1;
    if (seed % 10 == 0) REQUIRE(summary_of(plan(request, inventory, grant, {})) == summary_of(planned));
  }
  CHECK(placed > seeds / 2);
}

TEST_CASE("on generated servers, workers get the fabric's ports and no other, and none of those is lost") {
  for (unsigned seed = 0; seed < draws(600); ++seed) {
    INFO("seed " << seed);
    SeededDice dice(seed);
    const MadeUpServer server = random_server(dice);
    const Inventory& inventory = server.inventory;
    const bool gpus = !inventory.gpus.empty() && dice.one_in(2);
    const Plan planned =
        judged_plan({.workers = dice.from(1, gpus ? static_cast<int>(inventory.gpus.size()) : 8),
                     .fabric = dice.one_in(3) ? server.fabric : Fabric::automatic,
                     .gpus = gpus},
                    inventory, whole_node(inventory));
    INFO(summary_of(planned));
    REQUIRE(planned.fabric == server.fabric);
    std::set<std::string> kept;
    for (const RdmaPort& port : inventory.rdma_ports) kept.insert(port.name());
    for (const LeftOutPort& port : planned.left_out) kept.erase(port.name);
    REQUIRE(kept == server.usable_fabric_ports);
  }
}

TEST_CASE("no choice of GPUs on a regular machine would load its rails more evenly") {
  for (int variant = 0; variant < 24; ++variant) {
    const MachineShape shape{.nodes = 1 + variant % 2,
                             .switches = 1 + variant / 2 % 2,
                             .gpus = 1 + variant / 4 % 3,
                             .rails = 1 + variant / 12};
    const Inventory inventory = machine_of(shape).inventory;
    const int rails = static_cast<int>(inventory.rdma_ports.size());
    for (int workers = 1; workers <= std::ssize(inventory.gpus); ++workers) {
      std::map<std::string, int> load;
      for (const Slot& slot : plan({.workers = workers}, inventory, whole_node(inventory), {}).slots) {
        for (const std::string& rail : slot.rails) ++load[rail];
      }
      int busiest = 0;
      for (const auto& [rail, slots] : load) busiest = std::max(busiest, slots);
      INFO("variant " << variant << ", " << workers << " workers");
      REQUIRE(busiest == (workers + rails - 1) / rails);
    }
  }
}

TEST_CASE("matching moves earlier items to make room") {
  CHECK(match_balanced({{0, 1}, {1, 2}, {0}}, 3) == std::vector<int>{1, 2, 0});
}

TEST_CASE("the judge of placement sees a plan that is wrong") {
  const Inventory inventory = machine_of({.switches = 1, .gpus = 2, .rails = 2}).inventory;
  const Request request{.workers = 4};
  const Grant grant = whole_node(inventory);
  const auto verdict_on = [&](void (*spoil)(std::vector<Slot>&)) {
    Plan planned = plan(request, inventory, grant, {});
    spoil(planned.slots);
    return join(broken_rules(request, inventory, grant, planned), "\n");
  };
  CHECK(verdict_on([](auto&) {}).empty());
  CHECK(mentions(verdict_on([](auto& slots) { slots[1].rails = slots[0].rails; }), "brute force"));
  CHECK(
      mentions(verdict_on([](auto& slots) { std::swap(slots[0].rails, slots[3].rails); }), "none is nearer"));
  CHECK(mentions(verdict_on([](auto& slots) { slots[0].cpus = {0, 1, 8}; }), "no core is split"));
  CHECK(mentions(verdict_on([](auto& slots) { std::swap(slots[0].gpu, slots[3].gpu); }), "its GPU's node"));
}

TEST_CASE("plans for the synthetic g7e keep every rule") {
  CHECK(judge_many_requests(load_inventory(PRESTO_SOURCE_DIR "/tests/fixtures/synthetic-g7e.48xlarge.xml")) ==
        36);
}

TEST_CASE("plans for the machines in PRESTO_TOPOLOGIES keep every rule") {
  const char* variable = std::getenv("PRESTO_TOPOLOGIES");
  const std::string folder = variable != nullptr ? variable : "";
  Strings files = list_folder(folder);
  std::erase_if(files, [](const std::string& name) { return !name.ends_with(".xml"); });
  if (files.empty()) WARN("skipped: PRESTO_TOPOLOGIES names no folder of hwloc captures");
  for (const std::string& name : files) {
    INFO(name);
    CHECK(judge_many_requests(load_inventory(folder + '/' + name)) >= 19);
  }
}

}  // namespace
}  // namespace presto::test
