#include "common/judgement/judgement.hpp"
#include "common/worker/worker_contract.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

struct FourGpus {
  CheckRequest request{.fabric = Fabric::efa};
  std::vector<GpuSeen> gpus;

  FourGpus() {
    for (int slot = 0; slot < 4; ++slot) {
      const std::string number = std::to_string(slot);
      request.slots.push_back({.index = slot, .gpu = SlotGpu{"0000:1" + number + ":00.0", number}});
      gpus.push_back({.slot = slot,
                      .library = "/lib/libcuda.so.1",
                      .free_bytes = std::uint64_t{95} << 30U,
                      .total_bytes = std::uint64_t{96} << 30U,
                      .has_nvml = true});
    }
  }

  void fail(int slot, int code) {
    gpus[slot].error = "starting CUDA fails";
    gpus[slot].error_code = code;
  }

  Findings judged() const { return judge_gpus(request, gpus); }
};

TEST_CASE("GPUs without NVLink or NVML are sound") {
  FourGpus node;
  CHECK(node.judged().empty());
  node.gpus[0].active_nvlinks = 18;
  for (int slot = 1; slot < 4; ++slot) node.gpus[slot].has_nvml = false;
  CHECK(node.judged().empty());
}

TEST_CASE("CUDA's code alone tells the cause where there is no NVML") {
  const auto [code, finding, words] = GENERATE(table<int, std::string, std::string>({
      {34, "gpu-driver-unusable", "/lib/libcuda.so.1 is a stub"},
      {803, "gpu-driver-unusable", "mismatch"},
      {802, "gpu-fabric-manager-down", "fabric manager"},
      {46, "gpu-busy", "GPU 0000:12:00.0 is held"},
      {214, "gpu-memory-errors", "GPU 0000:12:00.0"},
      {999, "gpu-unusable", "GPU 0000:12:00.0 cannot be used: starting CUDA fails"},
  }));
  FourGpus node;
  node.gpus[2].has_nvml = false;
  node.fail(2, code);
  const Findings findings = node.judged();
  REQUIRE(codes(findings) == Strings{finding});
  CHECK(has_error(findings));
  CHECK(mentions(findings[0].message, words));
  CHECK(findings[0].slots.str() == "2");
}

TEST_CASE("a GPU that works with a flaw draws only a warning") {
  FourGpus node;
  node.gpus[0].memory_errors = 1;
  node.gpus[1].free_bytes /= 2;
  node.gpus[1].other_processes = {7};
  node.gpus[2].free_bytes = 0;  // and no process has it
  CHECK(codes(node.judged()) == Strings{"gpu-memory-errors", "gpu-busy", "gpu-busy"});
  CHECK_FALSE(has_error(node.judged()));
}

TEST_CASE("a GPU is not blamed for being out of the probe's sight") {
  FourGpus node;
  node.fail(3, 100);
  SECTION("renumbered by a lost one") {
    node.fail(1, 101);
    node.gpus[1].is_lost = true;
    CHECK(codes(node.judged()) == Strings{"gpu-lost"});
  }
  SECTION("behind a cgroup") {
    node.request.slots[3].gpu->hidden = true;
    CHECK(node.judged().empty());
  }
}

TEST_CASE("NVLink as the fabric needs one domain and an IMEX channel") {
  FourGpus node;
  node.request.fabric = Fabric::nvlink;
  for (GpuSeen& gpu : node.gpus) gpu.nvlink_domain = "a.1";
  CHECK(mentions(node.judged().at(0).message, "IMEX"));
  for (GpuSeen& gpu : node.gpus) gpu.has_imex_channel = true;
  CHECK(node.judged().empty());
  node.gpus[0].nvlink_domain = "";
  CHECK(node.judged().at(0).slots.str() == "0");
}

TEST_CASE("a worker's way of exchanging follows its config, and for CPU workers a variable") {
  CHECK_FALSE(exchange_manner(Fabric::efa, true, {}, {}).handles_peer_errors);
  CHECK(exchange_manner(Fabric::efa, true, {{"ucxx.error_handling", "true"}}, {}).handles_peer_errors);
  const Environment off{{"VELOX_UCX_ERROR_HANDLING", "0"}};
  CHECK(exchange_manner(Fabric::ib, true, {}, off).handles_peer_errors);
  CHECK_FALSE(exchange_manner(Fabric::ib, false, {}, off).handles_peer_errors);
  const auto memory = [](const char* resource) {
    return exchange_manner(Fabric::tcp, true, {{"cudf.memory_resource", resource}}, {}).gpu_memory;
  };
  CHECK(memory("") == GpuMemory::async_pool);
  CHECK(memory("pool") == GpuMemory::plain);
  CHECK(memory("managed_async") == GpuMemory::managed);
}

}  // namespace
}  // namespace presto::test
