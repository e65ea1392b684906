// The made-up GPU's device and context.
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <map>
#include <string_view>

#include "tests/doubles/cuda/made_up_gpu.hpp"

namespace cuda_double {
namespace {

enum DeviceAttribute { pci_bus = 33, generation = 75, has_dma_buf = 124, has_fabric_handles = 128 };

bool has_context = false;

// The lock lasts as long as the process, as a context does.
bool take_exclusively() {
  const std::string path =
      std::string(std::getenv("WIRE")) + "/qp/context." + own_host() + '.' + std::to_string(own_gpu());
  return ::flock(::open(path.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0644), LOCK_EX | LOCK_NB) == 0;
}

Result export_dma_buf(int* descriptor) {
  return give(descriptor, ::open("/dev/null", O_RDONLY | O_CLOEXEC));
}

Result set_context_flags() {
  return success;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int cuInit(unsigned /*flags*/) {
  if (const auto code = read_switch("cuinit." + own_host())) return static_cast<int>(*code);
  const std::string node = "/dev/nvidia" + std::to_string(own_gpu());
  const bool is_hidden = ::access(node.c_str(), R_OK) != 0 && errno != ENOENT;
  return is_hidden || switch_of_gpu("lost", own_gpu()) || switch_of_gpu("mig", own_gpu()) ? no_device
                                                                                          : success;
}

int cuDeviceGetByPCIBusId(int* device, const char* pci) {
  return gpu_at(pci) == own_gpu() ? give(device, 0) : invalid_device;
}

int cuDevicePrimaryCtxRetain(void** context, int /*device*/) {
  if (!has_context) {
    if (switch_of_gpu("ecc", own_gpu()) == 2) return ecc_uncorrectable;
    if (switch_of_gpu("held", own_gpu()) || (read_switch("exclusive") && !take_exclusively()))
      return device_unavailable;
    ::usleep(static_cast<useconds_t>(read_switch("context-cost").value_or(0)));
  }
  has_context = true;
  *context = &the_handle;
  return success;
}

// A library in front of this one may have made the context, so it is taken to be there unless that matters.
int cuDevicePrimaryCtxGetState(int /*device*/, unsigned* flags, int* active) {
  give(flags, 0U);
  return give(active, has_context || !(read_switch("exclusive") || read_switch("context-cost")) ? 1 : 0);
}

int cuMemGetInfo_v2(std::size_t* left, std::size_t* total) {
  *left = gpu_bytes - (static_cast<std::uint64_t>(switch_of_gpu("used", own_gpu()).value_or(0)) << 30U);
  *total = gpu_bytes;
  return success;
}

int cuDeviceGetUuid_v2(void* uuid, int /*device*/) {
  const std::string name = own_host() + '.' + std::to_string(own_gpu());
  return give(uuid, std::array<std::uint64_t, 2>{std::hash<std::string>{}(name), 0});
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  constexpr int hopper = 9;  // by which UCX guesses the bandwidth of NVLink
  switch (attribute) {
    case generation:
      return give(value, hopper);
    case has_dma_buf:  // which NVIDIA's closed kernel module lacks
      return give(value, std::getenv("DOUBLE_NO_DMA_BUF") == nullptr ? 1 : 0);
    case has_fabric_handles:
      return give(value, read_switch("domain." + own_host()) ? 1 : 0);
    default:
      return give(value, attribute == pci_bus ? bus_of_first_gpu : 0);
  }
}

int cuDeviceGetName(char* name, int size, int /*device*/) {
  std::snprintf(name, static_cast<std::size_t>(size), "made up");
  return success;
}

int cuGetErrorString(int result, const char** words) {
  static const std::map<int, const char*> known{
      {34, "CUDA driver is a stub library"},
      {device_unavailable, "CUDA-capable device(s) is/are busy or unavailable"},
      {no_device, "no CUDA-capable device is detected"},
      {ecc_uncorrectable, "uncorrectable ECC error encountered"},
      {802, "system not yet initialized"},
      {driver_mismatch, "system has unsupported display driver / cuda driver combination"}};
  *words = known.contains(result) ? known.at(result) : "unsupported by the made-up GPU";
  return success;
}

int cuCtxGetId(void* /*context*/, std::uint64_t* id) {
  return give<std::uint64_t>(id, 1);
}

int cuGetProcAddress_v2(const char* name, void** function, int /*version*/, std::uint64_t /*flags*/,
                        int* outcome) {
  const std::string_view wanted = name;
  if (wanted != "cuMemGetHandleForAddressRange" && wanted != "cuCtxSetFlags") return not_found;
  *function = wanted == "cuCtxSetFlags" ? reinterpret_cast<void*>(set_context_flags)
                                        : reinterpret_cast<void*>(export_dma_buf);
  return give(outcome, 0);
}

// These answer through their first argument, and read no other.
#define GIVES(name, value)   \
  int name(void* out) {      \
    return give(out, value); \
  }

GIVES(cuDeviceGetCount, 1)
GIVES(cuDeviceGet, 0)
GIVES(cuCtxGetDevice, 0)
GIVES(cuDeviceTotalMem_v2, gpu_bytes)
GIVES(cuMemGetAllocationGranularity, std::size_t{2} << 20U)
GIVES(cuCtxGetCurrent, &the_handle)
GIVES(cuCtxPopCurrent_v2, &the_handle)
GIVES(cuEventCreate, &the_handle)
GIVES(cuStreamCreate, &the_handle)

}  // extern "C"
#pragma GCC visibility pop

}  // namespace cuda_double
