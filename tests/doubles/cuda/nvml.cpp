// NVML for the made-up GPUs, as far as the probe and UCX use it. A GPU's handle is its number + 1.
#include <array>

#include "tests/doubles/constant_answer.hpp"
#include "tests/doubles/cuda/made_up_gpu.hpp"

namespace cuda_double {
namespace {

enum NvmlResult {
  bad_argument = 2,
  not_supported = 3,
  too_small = 7,
  gpu_is_lost = 15,
  versions_differ = 18
};

constexpr unsigned all_nvlinks = 18;

struct FieldValue {
  std::array<char, 24> request;
  int type;
  int result;
  unsigned value;
};

struct FabricInfo {
  unsigned version;
  std::array<char, 16> cluster;
  int status;
  unsigned clique;
  char state;
};

std::optional<std::int64_t> switch_of(const std::string& name, std::intptr_t handle) {
  return switch_of_gpu(name, static_cast<int>(handle - 1));
}

bool is_active(std::intptr_t handle, unsigned link) {
  return link < switch_of("nvlinks", handle).value_or(read_switch("nvlinks").value_or(all_nvlinks));
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int nvmlInit_v2() {
  return read_switch("cuinit." + own_host()) == driver_mismatch ? versions_differ : 0;
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  return give(count, 1U);
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, std::intptr_t* handle) {
  *handle = index + 1;
  return switch_of("lost", *handle) ? gpu_is_lost : 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* pci, std::intptr_t* handle) {
  return nvmlDeviceGetHandleByIndex_v2(static_cast<unsigned>(gpu_at(pci)), handle);
}

// After an older form of the address come the domain, the bus and the device.
int nvmlDeviceGetPciInfo_v3(std::intptr_t /*handle*/, void* info) {
  return give(info, std::array<int, 7>{0, 0, 0, 0, 0, bus_of_first_gpu, 0});
}

int nvmlDeviceGetMigMode(std::intptr_t handle, unsigned* now, unsigned* next) {
  *now = *next = switch_of("mig", handle) ? 1 : 0;
  return 0;
}

int nvmlDeviceGetTotalEccErrors(std::intptr_t handle, int /*kind*/, int /*since*/, std::uint64_t* count) {
  return give<std::uint64_t>(count, switch_of("ecc", handle) ? 12 : 0);
}

int nvmlDeviceGetComputeRunningProcesses_v3(std::intptr_t handle, unsigned* count, unsigned* first_pid) {
  const unsigned room = *count;
  *count = switch_of("held", handle) || switch_of("used", handle) ? 1 : 0;
  if (*count > room) return too_small;
  return *count > 0 ? give(first_pid, 31337U) : 0;
}

int nvmlDeviceGetBAR1MemoryInfo(std::intptr_t handle, void* memory) {
  const auto total = static_cast<std::uint64_t>(switch_of("bar1", handle).value_or(128 << 10)) << 20U;
  return give(memory, std::array<std::uint64_t, 3>{total, total, 0});
}

int nvmlDeviceGetNvLinkState(std::intptr_t handle, unsigned link, int* active) {
  *active = is_active(handle, link) ? 1 : 0;
  return link < all_nvlinks ? 0 : bad_argument;
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(std::intptr_t handle, unsigned link) {
  return is_active(handle, link) ? 0 : not_supported;
}

// UCX asks for one field, the number of NVLinks.
int nvmlDeviceGetFieldValues(std::intptr_t /*handle*/, int /*count*/, FieldValue* field) {
  *field = {field->request, 1, 0, all_nvlinks};
  return 0;
}

int nvmlDeviceGetGpuFabricInfoV(std::intptr_t /*handle*/, FabricInfo* info) {
  constexpr char completed = 3;
  *info = {
      info->version, {static_cast<char>(read_switch("domain." + own_host()).value_or(0))}, 0, 1, completed};
  return 0;
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace cuda_double

ANSWER(nvmlShutdown, 0)
ANSWER(nvmlErrorString, "a fault of the made-up GPU")
