// Which ports are the fabric, on machines that each stand for a way to get it wrong.
#include "common/base/strings.hpp"
#include "common/model/card_models.hpp"
#include "common/placement/instance_types.hpp"
#include "common/placement/plan_table.hpp"
#include "common/placement/planner.hpp"
#include "tests/fixtures/made_up_server.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

struct PlannedServer : MadeUpServer {
  using MadeUpServer::MadeUpServer;

  void add_card_per_gpu(const MadeUpCard& card = {}) {
    for (const Locality& place : gpu_places) add_card(card, place);
  }

  // The devices that the slots get, each once. One CPU worker gets every rail.
  std::string rails(const Request& request = {.workers = 1, .gpus = false}) {
    planned = plan(request, inventory, whole_node(inventory), site);
    std::erase_if(planned.findings,
                  [](const Finding& finding) { return finding.code == Code::fabric_chosen; });
    std::set<std::string> devices;
    for (const Slot& slot : planned.slots) {
      for (const std::string& rail : slot.rails) devices.insert(rail.substr(0, rail.find(':')));
    }
    return join({devices.begin(), devices.end()}, " ");
  }
  std::string said() const { return render_findings(planned.findings); }
  std::string left_out() const { return render_left_out(planned.left_out); }

  Site site;
  Plan planned;
};

TEST_CASE(
    "storage cards of the fabric's model are left out for CPU workers too, unless site or user want them") {
  PlannedServer server(2);
  server.add_card_per_gpu();
  for (const int node : {0, 1}) server.add_card({}, server.on_node(node));
  CHECK(server.rails() == "r0 r1");
  CHECK(server.said().empty());
  CHECK(mentions(server.left_out(), "r3:1      beside no GPU"));
  CHECK(server.rails({.workers = 1, .rails = {{"r2"}}}) == "r2");
  server.site.fabric_devices = {"r[1-3]"};
  CHECK(server.rails() == "r1 r2 r3");
  CHECK(mentions(server.left_out(), "r0:1      not among the site's fabric_devices"));
  server.site.fabric_devices = {"mlx5_*"};
  CHECK(server.rails() == "r0 r1");
  CHECK(mentions(server.said(), "fabric_devices match no port here"));
  server.site = {.ignored_devices = {"r0", "r1"}};
  CHECK(server.rails() == "r2 r3");
}

TEST_CASE(
    "a storage port does not make up for a fabric port that is down, and a site that counted it is only "
    "warned") {
  PlannedServer server(2);
  server.add_card_per_gpu();
  server.add_card({}, server.on_node(0));
  server.site.expected_rails["ib"] = 3;
  CHECK(server.rails() == "r0 r1");
  CHECK(
      mentions(server.said(), "warning: found 2 InfiniBand devices, expected 3 by the site; left out: r2:1"));
  server.site.expected_rails["ib"] = 2;
  server.inventory.rdma_ports[0].down = true;
  CHECK(server.rails().empty());
  CHECK(mentions(server.said(), "error: found 1 InfiniBand device, expected 2 by the site; down: r0:1"));
}

TEST_CASE("a storage port that is down draws no warning") {
  PlannedServer server(0);
  server.add_card({}, server.on_node(0));
  server.add_card({.pci_id = "15b3:1017"}, server.on_node(1)).down = true;
  CHECK(server.rails({.workers = 2}) == "r0");
  CHECK(codes(server.planned.findings) == Strings{"rail-far"});
}

TEST_CASE("the NVSwitches' ports are no fabric even where the node has no other InfiniBand") {
  PlannedServer server(8);
  SECTION("as four functions of one card") {
    server.add_card({.gbps = 100, .functions = 4}, server.on_node(0));
  }
  SECTION("as a hypervisor shows them") {
    for (int card = 0; card < 2; ++card) server.add_card({.gbps = 100}, server.gpu_places[4]).pci_gbps = 31.5;
  }
  CHECK(server.rails() == "eth0");
  CHECK(server.said().empty());
  CHECK(server.rails({.workers = 1, .fabric = Fabric::ib}).empty());
  CHECK(mentions(server.said(), "(leads only to the node's own NVSwitches) [rails-missing]"));
}

TEST_CASE("a port that dropped in rate is named, whether it is kept or left out") {
  PlannedServer beside_gpus(4);
  beside_gpus.add_card_per_gpu();
  beside_gpus.inventory.rdma_ports[0].rate_gbps = 100;
  CHECK(beside_gpus.rails({.workers = 4}) == "r0 r1 r2 r3");
  CHECK(mentions(beside_gpus.said(), "slot 0: rail r0:1: the port runs at 100 Gb/s"));

  PlannedServer plain(0);
  plain.add_card({}, plain.on_node(0));
  plain.add_card({.gbps = 100}, plain.on_node(0));
  CHECK(plain.rails() == "r0");
  CHECK(mentions(plain.said(),
                 "r1:1 is left out: it runs at 100 Gb/s, where the fabric runs at 400 [port-slow]"));
}

TEST_CASE("healthy machines keep every rail") {
  SECTION("one of two equal ports has the default route") {
    PlannedServer server(0);
    server.add_card({.fabric = Fabric::roce, .default_route = true}, server.on_node(0));
    server.add_card({.fabric = Fabric::roce}, server.on_node(1));
    CHECK(server.rails() == "r0 r1");
    CHECK(server.said().empty());
  }
  SECTION("only one socket has its GPU and card on a switch") {
    PlannedServer server(1);
    server.add_card_per_gpu();
    server.add_gpu(server.on_node(1));
    server.add_card({}, server.on_node(1));
    CHECK(server.rails({.workers = 2}) == "r0 r1");
    CHECK(server.said().empty());
  }
  SECTION("a card was replaced by a later model") {
    PlannedServer server(3);
    for (const int gpu : {0, 1, 2})
      server.add_card({.pci_id = gpu == 0 ? "15b3:1021" : "15b3:101b", .gbps = 200}, server.gpu_places[gpu]);
    CHECK(server.rails() == "r0 r1 r2");
  }
  SECTION("a guest has virtual functions alone, and the fabric's cards are DPUs") {
    for (const char* model : {"15b3:101e", "15b3:a2dc"}) {
      PlannedServer server(2);
      server.add_card_per_gpu({Fabric::roce, model});
      CHECK(server.rails() == "r0 r1");
    }
  }
}

TEST_CASE("a storage card of the fabric's model on a GPU's switch is told by its two ports") {
  for (const bool recorded : {false, true}) {
    PlannedServer server(4);
    server.inventory.recorded = recorded;
    server.add_card_per_gpu();
    server.add_card({.functions = 2}, server.gpu_places[0]);
    CHECK(server.rails() == "r0 r1 r2 r3");
    CHECK(mentions(server.left_out(), "r5:1      on an extra card"));
    CHECK(codes(server.planned.findings) == Strings{"rails-guessed"});
    server.inventory.rdma_ports[0].rate_gbps /= 2;
    CHECK(server.rails() == "r0 r1 r2 r3");
    server.inventory.rdma_ports[0].down = true;
    CHECK(server.rails({.workers = 4}) == "r1 r2 r3");
    CHECK(mentions(server.said(), "a nearer rail is down: r0:1"));
  }
}

TEST_CASE("a card with two ports stays where it is its GPU's only one") {
  PlannedServer server(4);
  for (const int gpu : {0, 1, 2, 3}) server.add_card({.functions = gpu == 3 ? 2 : 1}, server.gpu_places[gpu]);
  CHECK(server.rails() == "r0 r1 r2 r3 r4");
  CHECK(server.said().empty());
}

TEST_CASE("an extra card that a file cannot tell from the fabric's is used, with a note") {
  PlannedServer server(4);
  server.inventory.recorded = true;
  server.add_card_per_gpu();
  server.add_card({}, server.gpu_places[0]);
  CHECK(server.rails() == "r0 r1 r2 r3 r4");
  CHECK(
      mentions(server.said(), "note: r0:1, r4:1 are all taken to be part of the fabric, though other GPUs"));
  CHECK(mentions(server.said(), "fabric_devices"));
}

TEST_CASE("a front end of the fabric's own model is left out, and draws no warning") {
  for (const double gbps : {200, 400}) {
    const MadeUpCard front_end{.fabric = Fabric::roce, .gbps = gbps, .default_route = true};
    PlannedServer beside_gpus(4);
    beside_gpus.add_card_per_gpu({.fabric = Fabric::roce});
    beside_gpus.add_card(front_end, beside_gpus.gpu_places[0]);
    CHECK(beside_gpus.rails() == "r0 r1 r2 r3");
    CHECK(mentions(beside_gpus.left_out(), "r4:1      has the default route"));
    CHECK(beside_gpus.said().empty());

    PlannedServer plain(0);
    plain.add_card(front_end, plain.on_node(0));
    for (const int node : {0, 1}) plain.add_card({.fabric = Fabric::roce}, plain.on_node(node));
    CHECK(plain.rails() == "r1 r2");
    CHECK(codes(plain.planned.findings) == Strings{"rails-guessed"});
  }
  PlannedServer single(0);
  single.add_card({.fabric = Fabric::roce, .gbps = 25, .default_route = true}, single.on_node(0));
  single.add_card({.fabric = Fabric::roce}, single.on_node(0));
  CHECK(single.rails() == "r1");
  CHECK(codes(single.planned.findings) == Strings{"rails-guessed"});
}

TEST_CASE("the default route's port stays a rail in the fabric's IP network, also at half its rate") {
  PlannedServer server(0);
  server.add_card({.fabric = Fabric::roce, .gbps = 200, .default_route = true}, server.on_node(0));
  for (const int node : {0, 1}) server.add_card({.fabric = Fabric::roce}, server.on_node(node));
  for (const int card : {1, 2, 3})
    server.inventory.net_devices[card].addresses = {text("10.0.0.{}/16", card)};
  CHECK(server.rails() == "r0 r1 r2");
  CHECK(codes(server.planned.findings) == Strings{"rail-slow"});
}

TEST_CASE("of two equal fabrics one is taken, with a note") {
  for (const bool recorded : {false, true}) {
    PlannedServer server(0);
    server.inventory.recorded = recorded;
    for (const Fabric fabric : {Fabric::roce, Fabric::ib}) {
      for (const int node : {0, 1}) server.add_card({.fabric = fabric}, server.on_node(node));
    }
    CHECK(server.rails() == "r2 r3");
    CHECK(mentions(server.said(), "note: r0:1, r1:1 are taken not to be part of the fabric"));
    CHECK(server.rails({.workers = 1, .fabric = Fabric::roce}) == "r0 r1");
    CHECK(server.said().empty());
  }
}

TEST_CASE("a single DPU wins neither by its second port nor by sitting on a GPU's switch") {
  for (const bool recorded : {false, true}) {
    PlannedServer server(2);
    server.inventory.recorded = recorded;
    server.add_card({Fabric::roce, "15b3:a2dc", 200, 2}, server.gpu_places[0]);
    for (const int node : {0, 1}) server.add_card({}, server.on_node(node));
    CHECK(server.rails() == "r2 r3");

    PlannedServer plain(0);
    plain.inventory.recorded = recorded;
    plain.add_card({Fabric::roce, "15b3:a2dc", 200, 2}, plain.on_node(0));
    plain.add_card({Fabric::ib, "15b3:101b", 200}, plain.on_node(0));
    CHECK(plain.rails() == "r2");
  }
}

TEST_CASE("several slow cards on the GPUs' switches do not win over a far faster kind") {
  PlannedServer server(2);
  server.add_card_per_gpu({Fabric::roce, "15b3:101f", 25, 2});
  for (const int node : {0, 1}) server.add_card({}, server.on_node(node));
  CHECK(server.rails() == "r4 r5");
}

TEST_CASE("a slow management card does not win by sitting on the GPUs' switch") {
  PlannedServer server(1);
  server.add_card({Fabric::roce, "15b3:1015", 25, 1, true}, server.gpu_places[0]);
  server.add_card({.pci_id = "15b3:1017", .gbps = 100}, server.on_node(0));
  CHECK(server.rails({.workers = 1}) == "r1");
}

TEST_CASE("InfiniBand is not given up for a front end of two Ethernet ports as fast") {
  for (const bool recorded : {false, true}) {
    PlannedServer server(0);
    server.inventory.recorded = recorded;
    server.add_card({Fabric::roce, "15b3:101d", 100, 2, true}, server.on_node(0));
    server.add_card({Fabric::ib, "15b3:1017", 100}, server.on_node(0));
    CHECK(server.rails() == "r2");
    CHECK(server.said().empty());
  }
}

TEST_CASE("a DPU or the default route's port loses a tie, and thin evidence is told with the setting") {
  PlannedServer server(0);
  SECTION("a DPU") {
    server.add_card({Fabric::ib, "15b3:a2dc"}, server.on_node(0));
  }
  SECTION("on another subnet") {
    server.add_card({.gbps = 200}, server.on_node(0)).subnet = "storage";
  }
  server.add_card({}, server.on_node(0)).subnet = "compute";
  CHECK(server.rails() == "r1");
  CHECK(mentions(server.said(),
                 "note: r0:1 is taken not to be part of the fabric, on thin evidence [rails-guessed]"));
  CHECK(mentions(server.said(), "fabric_devices"));

  PlannedServer routed(0);
  routed.add_card({Fabric::roce, "15b3:101d", 100, 1, true}, routed.on_node(0));
  routed.add_card({Fabric::roce, "15b3:1017", 100}, routed.on_node(0));
  CHECK(routed.rails() == "r1");
}

TEST_CASE("a RoCE port without an address is left out, and named if it looks like the fabric's") {
  PlannedServer server(2);
  server.add_card({.fabric = Fabric::roce, .addressed = false}, server.gpu_places[0]);
  CHECK(server.rails() == "eth0");
  CHECK(mentions(server.said(), "RoCE is passed over"));
  server.add_card({.fabric = Fabric::roce}, server.gpu_places[1]);
  CHECK(server.rails() == "r1");
  CHECK(codes(server.planned.findings) == Strings{"port-unaddressed"});
}

TEST_CASE("workers that take other ports because the fabric is down are told so") {
  PlannedServer server(2);
  SECTION("storage cards") {
    for (const Locality& place : server.gpu_places) server.add_card({}, place).down = true;
    server.add_card({}, server.on_node(0));
    CHECK(server.rails() == "r2");
  }
  SECTION("the management port") {
    server.add_card({.fabric = Fabric::roce}, server.on_node(0)).down = true;
    server.add_card({Fabric::roce, "15b3:1015", 25, 1, true}, server.on_node(0));
    CHECK(server.rails({.workers = 1, .fabric = Fabric::roce}) == "r1");
  }
  CHECK(mentions(server.said(), "[fabric-ports-down]"));
}

TEST_CASE("one port that is down or slow does not move a node onto its DPUs") {
  for (const bool recorded : {false, true}) {
    PlannedServer server(0);
    server.inventory.recorded = recorded;
    for (const int node : {0, 1}) server.add_card({.fabric = Fabric::roce}, server.on_node(node));
    for (const int node : {0, 1})
      server.add_card({Fabric::roce, "15b3:a2dc", 200, 2, node == 0}, server.on_node(node));
    server.inventory.rdma_ports[1].rate_gbps /= 2;  // a file has no rates
    CHECK(server.rails() == (recorded ? "r0 r1" : "r0"));
    server.inventory.rdma_ports[1].down = true;
    CHECK(server.rails() == "r0");
  }
}

TEST_CASE("a storage port on a GPU's switch does not stand in for the fabric's port that is down") {
  PlannedServer server(2);
  server.add_card_per_gpu({.fabric = Fabric::roce});
  server.add_card({.fabric = Fabric::roce, .gbps = 200}, server.gpu_places[0]);
  server.inventory.rdma_ports[0].down = true;
  CHECK(server.rails({.workers = 2}) == "r1");
  CHECK(mentions(server.said(), "a nearer rail is down: r0:1"));
}

TEST_CASE("an extra port outside the IP network of all the others is left out, and a second plane is not") {
  PlannedServer server(4);
  const auto add_to_network = [&](int gpu, int network) {
    server.add_card({.fabric = Fabric::roce}, server.gpu_places[gpu]);
    server.inventory.net_devices.back().addresses = {text("10.{}.0.{}/16", 100 + network, gpu + 1)};
  };
  for (const int gpu : {0, 1, 2, 3}) add_to_network(gpu, 1);
  add_to_network(0, 2);
  CHECK(server.rails() == "r0 r1 r2 r3");
  CHECK(mentions(server.left_out(), "outside the one IP network"));
  for (const int gpu : {1, 2}) add_to_network(gpu, 2);
  CHECK(server.rails() == "r0 r1 r2 r3 r4 r5 r6");
}

TEST_CASE("without switches, cards with two ports are extra beside a card with one port for each GPU") {
  PlannedServer server(0);
  server.inventory.recorded = true;
  for (const int node : {0, 1}) server.add_gpu(server.on_node(node));
  for (const int functions : {1, 2}) {
    for (const int node : {0, 1})
      server.add_card({.fabric = Fabric::roce, .functions = functions}, server.on_node(node));
  }
  CHECK(server.rails() == "r0 r1");
  CHECK(codes(server.planned.findings) == Strings{"rails-guessed"});
}

TEST_CASE("another vendor's GPUs tell the fabric from storage too") {
  PlannedServer server(2);
  server.add_card_per_gpu();
  server.add_card({}, server.on_node(0));
  server.inventory.other_accelerators = server.gpu_places;
  server.inventory.gpus.clear();
  CHECK(server.rails() == "r0 r1");
}

TEST_CASE("a storage port does not make up the site's count for a GPU's card that has vanished") {
  PlannedServer server(3);
  for (const int gpu : {0, 1}) server.add_card({}, server.gpu_places[gpu]);
  server.add_card({}, server.on_node(0));
  server.site.expected_rails["ib"] = 3;
  CHECK(server.rails().empty());
}

TEST_CASE("a faster port that loses, by its place or by having dropped in rate, is named") {
  PlannedServer by_place(1);
  by_place.add_card_per_gpu({Fabric::roce, "15b3:101d", 100});
  by_place.add_card({}, by_place.on_node(0));
  CHECK(by_place.rails() == "r0");
  CHECK(mentions(by_place.said(), "r1:1 is taken not to be part of the fabric"));

  PlannedServer dropped(0);
  dropped.add_card({Fabric::roce, "15b3:101f", 25, 1, true}, dropped.on_node(0));
  dropped.add_card({.gbps = 10}, dropped.on_node(0));
  CHECK(dropped.rails() == "r0");
  CHECK(mentions(dropped.said(),
                 "r1:1 is left out: it runs at 10 Gb/s, where its card can run at 400 [port-slow]"));
}

TEST_CASE("where only its virtual function has an address, that stands in for the card") {
  PlannedServer server(0);
  server.add_virtual_functions(
      server.add_card({.fabric = Fabric::roce, .addressed = false}, server.on_node(0)), 1);
  CHECK(server.rails() == "r1");
  CHECK(server.said().empty());
}

TEST_CASE("data-direct cards that cannot be paired with their GPUs draw a warning") {
  PlannedServer server(2);
  for (const Locality& place : server.gpu_places) {
    server.inventory.dma_functions.push_back({.locality = place});
    server.add_card({.pci_id = "15b3:1023"}, server.on_node(place.numa_nodes.front()));
  }
  CHECK(server.rails({.workers = 2}) == "r0 r1");
  CHECK(codes(server.planned.findings) == Strings{"locality-unknown"});
  CHECK(server.rails() == "r0 r1");
  CHECK(server.said().empty());
}

TEST_CASE("the table of card models has each id once, in order, with a name") {
  CHECK(std::ranges::adjacent_find(card_models(), std::greater_equal(), &CardModel::pci_id) ==
        card_models().end());
  for (const CardModel& model : card_models()) {
    CHECK((model.pci_id.size() == 9 && !model.name.empty() && &card_model_of(model.pci_id) == &model));
    CHECK((model.role == CardRole::dpu) ==
          (model.name.starts_with("BlueField") && !model.name.ends_with("VF")));
    CHECK((model.role == CardRole::virtual_function) == model.name.ends_with("VF"));
  }
  CHECK(card_model_of("ffff:0001").gbps == 0);
}

TEST_CASE("a p6e-gb200 needs an EFA for each GPU, on the cards that AWS names") {
  const EfaCards cards = efa_cards_of("p6e-gb200.36xlarge").value_or(EfaCards{});
  PlannedServer server(4);
  server.inventory.instance_type = "p6e-gb200.36xlarge";
  server.add_card({.fabric = Fabric::efa}, server.gpu_places[0]);
  CHECK(server.rails() == "r0");
  CHECK(mentions(server.said(),
                 "warning: found 1 EFA device, expected 4 on p6e-gb200.36xlarge [rails-missing]"));
  CHECK(mentions(server.said(), "NetworkCardIndex 1,5,9,13"));
  CHECK(efa_cards_of("i8ge.48xlarge").value_or(EfaCards{}).is_advice);
  CHECK(cards.indexes(8).str() == "1,3,5,7,9,11,13,15");
  CHECK(efa_cards_of("p5.48xlarge").value_or(EfaCards{}).indexes(2).str() == "0-1");
}

}  // namespace
}  // namespace presto::test
