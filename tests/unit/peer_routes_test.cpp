#include "common/placement/peer_routes.hpp"

#include "common/worker/worker_environment.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

// Two slots, each with a card. eth0 is 10.0.0.5/24.
struct TwoCards {
  Inventory inventory;
  Plan plan;

  TwoCards(Fabric fabric, const std::string& second_address) : plan{.fabric = fabric} {
    for (const auto& [card, address] :
         {std::pair<std::string, std::string>{"eth0", "10.0.0.5"}, {"eth1", second_address}}) {
      inventory.net_devices.push_back({.name = card, .addresses = {address + "/24"}});
      plan.slots.push_back({.rails = {is_rdma(fabric) ? "mlx_" + card + ":1" : card},
                            .address = address,
                            .prefix_length = 24,
                            .address_device = card});
    }
  }

  std::string variable(int slot, const std::string& name) const {
    return value_of(slot_environment(plan.fabric, plan.slots[slot], {}, {}), name);
  }
};

}  // namespace

TEST_CASE("a slot gets every interface that a route to a peer takes, after its own") {
  TwoCards node(Fabric::ib, "10.0.1.5");
  follow_routes(node.plan, {.devices = {"eth0", "eth1"}}, node.inventory);
  CHECK(node.variable(0, "UCX_NET_DEVICES") == "mlx_eth0:1,eth0,eth1");
  CHECK(node.variable(1, "UCX_NET_DEVICES") == "mlx_eth1:1,eth1,eth0");
  CHECK(node.plan.findings.empty());
}

TEST_CASE("a slot gets the interface that holds a route's source address") {
  TwoCards node(Fabric::tcp, "10.0.1.5");
  follow_routes(node.plan, {.devices = {"eth0"}, .sources = {"10.0.1.5"}}, node.inventory);
  CHECK(node.variable(0, "UCX_NET_DEVICES") == "eth0,eth1");
}

TEST_CASE("a TCP connection keeps to its route only where a slot has a card beside its own") {
  const auto setting_with = [](Fabric fabric, const std::string& address, std::set<std::string> routes) {
    TwoCards node(fabric, address);
    follow_routes(node.plan, {.devices = std::move(routes)}, node.inventory);
    return node.variable(0, "UCX_CM_USE_ALL_DEVICES");
  };
  CHECK(setting_with(Fabric::tcp, "10.0.0.6", {"eth0"}) == "n");
  CHECK(setting_with(Fabric::tcp, "10.0.1.5", {"eth0", "eth1"}) == "n");
  CHECK(setting_with(Fabric::tcp, "10.0.1.5", {}).empty());
  CHECK(setting_with(Fabric::roce, "10.0.0.6", {"eth0"}).empty());
}

TEST_CASE("a card that reaches its own subnet is bypassed if only another card has a router") {
  const auto setting_with = [](std::set<std::string> to_routers) {
    TwoCards node(Fabric::tcp, "10.0.1.5");
    node.plan.slots[0].rails = {"eth0", "eth1"};
    follow_routes(node.plan, {.devices = {"eth0", "eth1"}, .to_routers = std::move(to_routers)},
                  node.inventory);
    return node.variable(0, "UCX_CM_USE_ALL_DEVICES");
  };
  CHECK(setting_with({"eth0"}) == "n");
  CHECK(setting_with({"eth0", "eth1"}).empty());
}

TEST_CASE("a peer without a route is an error that names it") {
  TwoCards node(Fabric::tcp, "10.0.1.5");
  follow_routes(node.plan, {.devices = {"eth0"}, .unrouted = {"10.0.2.5", "10.0.3.5"}}, node.inventory);
  REQUIRE(codes(node.plan.findings) == Strings{"address-unreachable"});
  CHECK(mentions(node.plan.findings[0].message, "10.0.2.5 and 1 more"));
}

TEST_CASE("unknown peers are looked for beside each address, and for RDMA in the next subnet") {
  CHECK(likely_peer_addresses(TwoCards(Fabric::tcp, "10.0.4.1").plan, {}) == Strings{"10.0.0.1", "10.0.4.2"});
  CHECK(likely_peer_addresses(TwoCards(Fabric::roce, "10.0.4.1").plan, {}) ==
        Strings{"10.0.0.1", "10.0.1.5", "10.0.4.2", "10.0.5.1"});
}

TEST_CASE("unknown peers are looked for on the rails that no slot here has") {
  const Plan plan{.fabric = Fabric::tcp, .other_addresses = {"10.0.0.5/24", "fd00::1/64"}};
  CHECK(likely_peer_addresses(plan, {}) == Strings{"10.0.0.1", "fd00::2"});
}

TEST_CASE("unknown peers are looked for in routed networks near an own address, and not in far ones") {
  const auto with_route_to = [](const std::string& network) {
    return likely_peer_addresses({.fabric = Fabric::tcp, .other_addresses = {"10.0.4.5/24"}},
                                 {parse_subnet(network).value()});
  };
  CHECK(with_route_to("10.0.9.0/24") == Strings{"10.0.4.1", "10.0.9.0"});
  CHECK(with_route_to("10.0.0.0/8") == Strings{"10.0.4.1", "10.0.5.5"});
  CHECK(with_route_to("10.244.0.0/16") == Strings{"10.0.4.1"});
  CHECK(with_route_to("a00::/16") == Strings{"10.0.4.1"});
}

}  // namespace presto::test
