// libcuda for one made-up GPU, as far as UCX's cuda_copy and cuda_ipc use it. Its memory is the host's, and
// the other processes of its node can map it as over NVLink. The functions named double_* are for a test to
// call.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace cuda_double {
namespace {

// The numbers of cuda.h.
enum Result { success = 0, invalid_value = 1, out_of_memory = 2, no_peer_access = 217, not_found = 500 };
enum PointerAttribute {
  owning_context = 1,
  memory_type = 2,
  buffer_id = 7,
  is_ipc_capable = 10,
  is_rdma_capable = 15
};
enum DeviceAttribute { pci_bus = 33, generation = 75, has_dma_buf = 124 };
constexpr int device_memory = 2;

struct Allocation {
  char* start = nullptr;
  std::size_t size = 0;
  bool pooled = false;  // as from cudaMallocAsync(), whose memory has no context
  int file = -1;
};

// The 64 bytes of CUipcMemHandle.
struct IpcHandle {
  std::array<char, 48> host;
  std::size_t size;
  pid_t owner;
  int file;
};

std::array<char, 48> host_name() {
  std::array<char, 48> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name;
}

std::vector<Allocation> allocations;
std::int64_t copies = 0;
int the_handle = 0;  // its address stands for the context, and for every stream and event

const Allocation* allocation_at(const void* address) {
  const auto found = std::ranges::find_if(allocations, [&](const Allocation& allocation) {
    return address >= allocation.start && address < allocation.start + allocation.size;
  });
  return found != allocations.end() ? &*found : nullptr;
}

Result allocate(void** address, std::size_t size, bool pooled) {
  const int file = ::memfd_create("made-up-gpu", MFD_CLOEXEC);
  if (::ftruncate(file, static_cast<off_t>(size)) != 0) return out_of_memory;
  *address = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (*address == MAP_FAILED) return out_of_memory;
  allocations.push_back({static_cast<char*>(*address), size, pooled, file});
  return success;
}

template <typename Value>
Result give(void* out, Value value) {
  if (out != nullptr) *static_cast<Value*>(out) = value;
  return success;
}

Result export_dma_buf(int* descriptor) {
  return give(descriptor, ::open("/dev/null", O_RDONLY | O_CLOEXEC));
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

std::int64_t double_copies() {
  return copies;
}

std::size_t double_allocated() {
  std::size_t total = 0;
  for (const Allocation& allocation : allocations) total += allocation.size;
  return total;
}

int cuMemAlloc_v2(void** address, std::size_t size) {
  return allocate(address, size, false);
}

int cuMemAllocAsync(void** address, std::size_t size, void* /*stream*/) {
  return allocate(address, size, true);
}

int cuMemGetAddressRange_v2(void** start, std::size_t* size, void* address) {
  const Allocation* allocation = allocation_at(address);
  if (allocation == nullptr) return not_found;
  give<void*>(static_cast<void*>(start), allocation->start);
  return give(size, allocation->size);
}

int cuPointerGetAttribute(void* out, int attribute, void* address) {
  const Allocation* allocation = allocation_at(address);
  if (allocation == nullptr) return invalid_value;
  switch (attribute) {
    case owning_context:
      return give<void*>(out, allocation->pooled ? nullptr : &the_handle);
    case memory_type:
      return give(out, device_memory);
    case buffer_id:
      return give<std::uint64_t>(out, allocation - allocations.data());
    case is_ipc_capable:
      return give(out, allocation->pooled ? 0 : 1);
    case is_rdma_capable:
      return give(out, 1);
    default:
      return give(out, 0);
  }
}

int cuPointerGetAttributes(unsigned count, const int* attributes, void** out, void* address) {
  for (unsigned i = 0; i < count; ++i) {
    if (cuPointerGetAttribute(out[i], attributes[i], address) != success) give(out[i], 0);
  }
  return success;
}

int cuMemcpyAsync(void* to, const void* from, std::size_t size, void* /*stream*/) {
  ++copies;
  std::memcpy(to, from, size);
  return success;
}

int cuMemcpyDtoDAsync_v2(void* to, const void* from, std::size_t size, void* stream) {
  return cuMemcpyAsync(to, from, size, stream);
}

int cuDeviceGetUuid_v2(void* uuid, int /*device*/) {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  const std::string name = std::string(host_name().data()) + (visible != nullptr ? visible : "");
  return give(uuid, std::array<std::uint64_t, 2>{std::hash<std::string>{}(name), 0});
}

int cuIpcGetMemHandle(void* handle, void* address) {
  const Allocation* allocation = allocation_at(address);
  if (allocation == nullptr) return invalid_value;
  return give(handle, IpcHandle{host_name(), allocation->size, ::getpid(), allocation->file});
}

int cuIpcOpenMemHandle_v2(void** address, IpcHandle handle, unsigned /*flags*/) {
  if (handle.host != host_name()) return no_peer_access;
  const std::string path = "/proc/" + std::to_string(handle.owner) + "/fd/" + std::to_string(handle.file);
  const int file = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
  *address = ::mmap(nullptr, handle.size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  ::close(file);
  return *address == MAP_FAILED ? invalid_value : success;
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  constexpr int hopper = 9;  // by which UCX guesses the bandwidth of NVLink
  if (attribute == generation) return give(value, hopper);
  // As NVIDIA's closed kernel module.
  if (attribute == has_dma_buf && std::getenv("DOUBLE_NO_DMA_BUF") != nullptr) return give(value, 0);
  constexpr int bus_of_first_gpu = 0x10;  // in efa-node.sh
  return give(value, attribute == pci_bus ? bus_of_first_gpu : static_cast<int>(attribute == has_dma_buf));
}

int cuDeviceGetName(char* name, int size, int /*device*/) {
  std::snprintf(name, static_cast<std::size_t>(size), "made up");
  return success;
}

int cuDevicePrimaryCtxGetState(int /*device*/, unsigned* flags, int* active) {
  give(flags, 0U);
  return give(active, 1);
}

int cuGetErrorString(int /*result*/, const char** words) {
  *words = "unsupported by the made-up GPU";
  return success;
}

int cuCtxGetId(void* /*context*/, std::uint64_t* id) {
  return give<std::uint64_t>(id, 1);
}

int cuGetProcAddress_v2(const char* name, void** function, int /*version*/, std::uint64_t /*flags*/,
                        int* outcome) {
  if (std::string_view(name) != "cuMemGetHandleForAddressRange") return not_found;
  *function = reinterpret_cast<void*>(export_dma_buf);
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
GIVES(cuDeviceTotalMem_v2, std::size_t{96} << 30U)
GIVES(cuCtxGetCurrent, &the_handle)
GIVES(cuCtxPopCurrent_v2, &the_handle)
GIVES(cuDevicePrimaryCtxRetain, &the_handle)
GIVES(cuEventCreate, &the_handle)
GIVES(cuStreamCreate, &the_handle)

}  // extern "C"
#pragma GCC visibility pop

}  // namespace cuda_double
