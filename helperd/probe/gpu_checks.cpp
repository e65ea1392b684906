// Uses one GPU as its worker will. NVML and sysfs only add causes and warnings, so an image may lack NVML.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <span>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/probing/gpu_surroundings.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/files.hpp"
#include "helperd/probe/cuda.hpp"
#include "helperd/probe/node_checks.hpp"
#include "helperd/probe/nvml.hpp"

namespace presto {
namespace {

// The structures of nvml.h.
struct NvmlProcess {
  unsigned pid;
  std::uint64_t used_bytes;
  std::uint64_t mig_instances;
};

struct NvmlFabric {
  std::array<unsigned char, 16> cluster;
  int status;
  unsigned clique;
  unsigned char state;
};

struct VersionedNvmlFabric {
  unsigned version = sizeof(VersionedNvmlFabric) | 2U << 24U;
  NvmlFabric fabric{};
  unsigned health = 0;
};

std::string nvlink_domain_of(const Nvml& nvml, void* gpu) {
  constexpr unsigned char completed = 3;
  VersionedNvmlFabric answer;
  NvmlFabric& fabric = answer.fabric;
  if (nvml("nvmlDeviceGetGpuFabricInfoV", gpu, &answer) != nvml_success &&
      nvml("nvmlDeviceGetGpuFabricInfo", gpu, &fabric) != nvml_success)
    return {};
  if (fabric.state != completed || fabric.status != nvml_success || std::ranges::max(fabric.cluster) == 0)
    return {};
  std::string name;
  for (const unsigned byte : fabric.cluster) name += text("{:02x}", byte);
  return text("{}.{}", name, fabric.clique);
}

// Before our own context, which would count among the processes.
void ask_nvml(const Nvml& nvml, const GpuOrder& order, GpuSeen& seen) {
  const int started = nvml("nvmlInit_v2");
  seen.versions_differ = started == nvml_versions_differ;
  void* gpu = nullptr;
  const int found =
      started == nvml_success ? nvml("nvmlDeviceGetHandleByPciBusId_v2", order.pci.c_str(), &gpu) : started;
  seen.is_lost = found == nvml_gpu_is_lost;
  if (found != nvml_success) return;
  seen.has_nvml = true;

  std::array<unsigned, 4> answers{};
  auto& [first, second, third, fourth] = answers;
  seen.is_in_mig_mode = nvml("nvmlDeviceGetMigMode", gpu, &first, &second) == nvml_success && first != 0;
  seen.rows_await_remapping =
      nvml("nvmlDeviceGetRemappedRows", gpu, &first, &second, &third, &fourth) == nvml_success &&
      (third != 0 || fourth != 0);
  constexpr int uncorrected = 1;
  constexpr int since_driver_load = 0;
  if (nvml("nvmlDeviceGetTotalEccErrors", gpu, uncorrected, since_driver_load, &seen.memory_errors) !=
      nvml_success)
    seen.memory_errors = 0;

  std::array<NvmlProcess, 64> processes{};
  unsigned count = processes.size();
  if (nvml("nvmlDeviceGetComputeRunningProcesses_v3", gpu, &count, processes.data()) == nvml_success) {
    for (const NvmlProcess& process : std::span(processes).first(count))
      seen.other_processes.push_back(process.pid);
  }
  std::array<std::uint64_t, 3> bar1{};
  if (nvml("nvmlDeviceGetBAR1MemoryInfo", gpu, bar1.data()) == nvml_success) seen.bar1_bytes = bar1[0];

  constexpr unsigned most_nvlinks = 36;
  for (unsigned link = 0; link < most_nvlinks; ++link) {
    if (nvml("nvmlDeviceGetNvLinkState", gpu, link, &first) == nvml_success && first != 0)
      ++seen.active_nvlinks;
  }
  if (order.across_nodes) seen.nvlink_domain = nvlink_domain_of(nvml, gpu);
}

// Each line of `resource` has a region's first address, its last one and its flags.
std::uint64_t bar1_bytes_in_sysfs(const std::string& pci) {
  const std::vector<std::string> regions = split(read_attribute(pci_device_folder(pci) + "/resource"), '\n');
  const std::vector<std::string> numbers = split(regions.size() > 1 ? regions[1] : "", ' ');
  if (numbers.size() != 3) return 0;
  const auto read = [](const std::string& digits) { return std::strtoull(digits.c_str(), nullptr, 16); };
  return read(numbers[1]) > read(numbers[0]) ? read(numbers[1]) - read(numbers[0]) + 1 : 0;
}

// Where nothing answers, every bit of the configuration space reads as 1.
bool is_off_the_bus(const std::string& pci) {
  const Descriptor config(::open((pci_device_folder(pci) + "/config").c_str(), O_RDONLY | O_CLOEXEC));
  std::uint16_t vendor = 0;
  return ::read(config.get(), &vendor, sizeof vendor) == sizeof vendor && vendor == 0xffff;
}

void use_gpu(const Cuda& cuda, GpuSeen& seen) {
  cuda.read_memory_use(seen);
  std::vector<std::uint64_t> sent(std::size_t{1} << 15U);
  std::iota(sent.begin(), sent.end(), 0x0123456789abcdef);
  std::vector<std::uint64_t> back(sent.size());
  const std::size_t bytes = sent.size() * sizeof(std::uint64_t);
  std::byte* on_gpu = cuda.allocate(bytes);
  cuda.copy(on_gpu, sent.data(), bytes);
  cuda.copy(back.data(), on_gpu, bytes);
  if (back != sent) seen.error = "a copy to it and back has changed the bytes";
}

}  // namespace

GpuSeen observe_gpu(const GpuOrder& order, const WorkerLibraries& libraries, Announce announce) {
  GpuSeen seen{.bar1_bytes = bar1_bytes_in_sysfs(order.pci), .has_imex_channel = has_imex_channel()};
  announce("asking NVML about GPU " + order.pci);
  // A worker does not link NVML. UCX opens it by this name.
  if (void* nvml = ::dlopen("libnvidia-ml.so.1", RTLD_LAZY)) ask_nvml({nvml}, order, seen);
  announce("using GPU " + order.pci);
  try {
    seen.library = path_of_library(libraries.load("libcuda.so.1"));
    use_gpu(cuda_for(order, libraries), seen);
  } catch (const CudaError& error) {
    seen.error = error.what();
    seen.error_code = error.code;
    seen.is_lost = seen.is_lost || is_off_the_bus(order.pci);
  } catch (const std::runtime_error& error) {
    seen.load_error = error.what();
  }
  return seen;
}

}  // namespace presto
