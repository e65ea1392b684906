#include "common/worker/worker_environment.hpp"

#include "common/worker/ucx_profile.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

Slot slot_on(Strings rails, bool gpu) {
  return {.cpus = {0, 1},
          .numa_nodes = {0},
          .memory_bytes = (std::uint64_t{5} << 30U) - 1,
          .gpu = gpu ? std::optional(SlotGpu{"0000:10:00.0", "3"}) : std::nullopt,
          .rails = std::move(rails),
          .address = "10.0.0.5",
          .address_device = "ens5",
          .http_port = 10010};
}

}  // namespace

TEST_CASE("a GPU worker on EFA gets srd, its rail first and the device of its address") {
  CHECK(slot_environment(Fabric::efa, slot_on({"rdmap145s0:1"}, true), {}, {}) ==
        Environment{{"CUDA_DEVICE_ORDER", "PCI_BUS_ID"},
                    {"CUDA_VISIBLE_DEVICES", "3"},
                    {"PRESTO_CPUS", "0-1"},
                    {"PRESTO_HTTP_PORT", "10010"},
                    {"PRESTO_INTERNAL_ADDRESS", "10.0.0.5"},
                    {"PRESTO_LOCAL_WORKER_ID", "0"},
                    {"PRESTO_MEMORY_GB", "4"},
                    {"PRESTO_NUMA_NODES", "0"},
                    {"PRESTO_UCX_PORT", "10013"},
                    {"UCX_MAX_RNDV_RAILS", "1"},
                    {"UCX_NET_DEVICES", "rdmap145s0:1,ens5"},
                    {"UCX_RNDV_FRAG_ALLOC_COUNT", "host:128,cuda:32"},
                    {"UCX_RNDV_FRAG_MEM_TYPES", "cuda"},
                    {"UCX_RNDV_FRAG_SIZE", "cuda:32M"},
                    {"UCX_RNDV_PIPELINE_ERROR_HANDLING", "y"},
                    {"UCX_SOCKADDR_TLS_PRIORITY", "tcp"},
                    {"UCX_TCP_CM_REUSEADDR", "y"},
                    {"UCX_TLS", "tcp,srd,cuda_copy"}});
}

TEST_CASE("every profile admits its fabric and tcp, and keeps CUDA and CPU settings apart") {
  for (const Fabric fabric : {Fabric::efa, Fabric::ib, Fabric::roce, Fabric::tcp}) {
    for (const bool gpu : {false, true}) {
      const Environment variables = slot_environment(fabric, slot_on({"a:1"}, gpu), {}, {});
      CHECK(transports_admit(variables.at("UCX_TLS"), fabric));
      CHECK(transports_admit(variables.at("UCX_TLS"), Fabric::tcp));
      CHECK(mentions(variables.at("UCX_TLS"), "cuda") == gpu);
      CHECK(variables.contains("VELOX_UCX_CPU_PORT") == !gpu);
    }
  }
}

TEST_CASE("a slot with four rails stripes over four") {
  const Environment variables =
      slot_environment(Fabric::efa, slot_on({"a:1", "b:1", "c:1", "d:1"}, true), {}, {});
  CHECK(variables.at("UCX_MAX_RNDV_RAILS") == "4");
}

TEST_CASE("UCX's limit of 16 devices is raised only for a slot with more, and a lower one is refused") {
  const char* limit = "UCX_MAX_COMPONENT_MDS";
  CHECK_FALSE(slot_environment(Fabric::efa, slot_on(Strings(16, "a:1"), false), {}, {}).contains(limit));
  const Slot slot = slot_on(Strings(17, "a:1"), false);
  CHECK(slot_environment(Fabric::efa, slot, {}, {}).at(limit) == "17");
  CHECK(codes(check_user_environment(Fabric::efa, slot, {}, {{limit, "16"}})) ==
        Strings{"ucx-setting-harmful"});
  for (const char* enough : {"17", "inf"})
    CHECK(check_user_environment(Fabric::efa, slot, {}, {{limit, enough}}).empty());
}

TEST_CASE("a slot without GPUDirect may stage through the host, unless its user or site forbids it") {
  const char* types = "UCX_RNDV_FRAG_MEM_TYPES";
  Slot slot = slot_on({"a:1"}, true);
  CHECK(setting_against_host_staging(Fabric::efa, slot, {}, {}).empty());
  CHECK(setting_against_host_staging(Fabric::ib, slot, {}, {}).empty());
  CHECK(setting_against_host_staging(Fabric::ib, slot, {}, {{types, "cuda"}}) ==
        "UCX_RNDV_FRAG_MEM_TYPES=cuda in your environment");
  CHECK(setting_against_host_staging(Fabric::efa, slot, {.ucx_profiles = {{"gpu", {{types, "cuda"}}}}}, {}) ==
        "UCX_RNDV_FRAG_MEM_TYPES=cuda in helperd.toml");
  slot.host_staging = true;
  CHECK(slot_environment(Fabric::efa, slot, {}, {}).at(types) == "host");
  CHECK(slot_environment(Fabric::ib, slot, {}, {}).at("UCX_IB_GPU_DIRECT_RDMA") == "no");
}

TEST_CASE("the user beats the site, which beats the built-in profile") {
  const Site site{
      .ucx_profiles = {{"efa", {{"UCX_RNDV_FRAG_SIZE", "cuda:64M"}, {"UCX_TCP_CM_REUSEADDR", ""}}}}};
  const Slot slot = slot_on({"a:1"}, true);
  CHECK(slot_environment(Fabric::efa, slot, site, {}).at("UCX_RNDV_FRAG_SIZE") == "cuda:64M");
  CHECK_FALSE(slot_environment(Fabric::efa, slot, site, {}).contains("UCX_TCP_CM_REUSEADDR"));
  CHECK(slot_environment(Fabric::efa, slot, site, {{"UCX_RNDV_FRAG_SIZE", "1M"}}).at("UCX_RNDV_FRAG_SIZE") ==
        "1M");
}

TEST_CASE("a UCX_TLS is judged by UCX's aliases and negation") {
  const auto judged = [](Fabric fabric, const char* transports) {
    return codes(check_user_environment(fabric, slot_on({"a:1"}, true), {}, {{"UCX_TLS", transports}}));
  };
  for (const char* shut : {"tcp", "^ib", "^srd", "efa,tcp", "rc,tcp"}) {
    CHECK(judged(Fabric::efa, shut) == Strings{"ucx-tls-conflict"});
  }
  for (const char* open : {"all", "ib,tcp", "^cuda_ipc", "tcp,srd"}) CHECK(judged(Fabric::efa, open).empty());
  CHECK(judged(Fabric::nvlink, "^ib,ud:aux,sm").empty());
  CHECK(judged(Fabric::nvlink, "tcp,cuda_copy") == Strings{"ucx-tls-conflict"});
  CHECK(judged(Fabric::ib, "^rc").empty());
  CHECK(judged(Fabric::ib, "rc_x,self") == Strings{"ucx-tls-no-tcp"});
}

TEST_CASE("a UCX_TLS without tcp keeps rdmacm, and is refused where there is none") {
  const Slot slot = slot_on({"a:1"}, true);
  const Fabric fabric = GENERATE(Fabric::ib, Fabric::roce);
  const char* priority = "UCX_SOCKADDR_TLS_PRIORITY";
  Environment user{{"UCX_TLS", "rc,cuda_copy,cuda_ipc,self"}};
  CHECK_FALSE(slot_environment(fabric, slot, {}, user).contains(priority));
  const Findings findings = check_user_environment(fabric, slot, {}, user);
  REQUIRE(codes(findings) == Strings{"ucx-tls-no-tcp"});
  CHECK_FALSE(has_error(findings));
  CHECK_FALSE(slot_environment(fabric, slot, {.ucx_profiles = {{"gpu", {{"UCX_TLS", "^tcp"}}}}}, {})
                  .contains(priority));

  user[priority] = "tcp";
  CHECK(slot_environment(fabric, slot, {}, user).at(priority) == "tcp");
  CHECK(codes(check_user_environment(fabric, slot, {}, user)) == Strings{"ucx-tls-conflict"});
  user[priority] = "rdmacm,tcp";
  CHECK(codes(check_user_environment(fabric, slot, {}, user)) == Strings{"ucx-tls-no-tcp"});
  user["UCX_TLS"] = "srd,cuda_copy";
  CHECK(codes(check_user_environment(Fabric::efa, slot, {}, user)) == Strings{"ucx-tls-conflict"});
}

TEST_CASE("keeping to the address's device is refused wherever that means TCP, whoever asks for it") {
  const Slot slot = slot_on({"a:1"}, true);
  const char* name = "UCX_CM_USE_ALL_DEVICES";
  const std::string off = GENERATE("n", "N", "No", "OFF", "0");
  const Site site{.ucx_profiles = {{"all", {{name, off}}}}};
  for (const Fabric fabric : {Fabric::efa, Fabric::ib, Fabric::roce}) {
    const Findings own = check_user_environment(fabric, slot, {}, {{name, off}});
    REQUIRE(codes(own) == Strings{"ucx-setting-harmful"});
    CHECK(has_error(own));
    CHECK(mentions(check_user_environment(fabric, slot, site, {}).at(0).fix, "helperd.toml"));
    CHECK(check_user_environment(fabric, slot, site, {{name, "y"}}).empty());
  }
  CHECK(check_user_environment(Fabric::tcp, slot, site, {}).empty());
  CHECK(check_user_environment(Fabric::ib, slot, site, {{"UCX_SOCKADDR_TLS_PRIORITY", "rdmacm"}}).empty());
}

TEST_CASE("a node id has no dots") {
  CHECK(presto_node_id("ip-10-0-0-5.ec2.internal", 10000) == "ip-10-0-0-5_ec2_internal-10000");
}

}  // namespace presto::test
