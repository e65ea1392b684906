// The made-up GPU's memory. It is the host's, and other processes can map it as over NVLink. The functions
// named double_* are for a test to call.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "tests/doubles/cuda/made_up_gpu.hpp"

namespace cuda_double {
namespace {

enum PointerAttribute {
  owning_context = 1,
  memory_type = 2,
  buffer_id = 7,
  is_managed = 8,
  is_ipc_capable = 10,
  handle_types = 14,
  is_rdma_capable = 15,
  memory_pool = 17
};
constexpr int device_memory = 2;
constexpr std::uint64_t fabric_handle = 8;

// Only plain memory has a handle for its own node, and only fabric memory one for others.
enum class Kind { plain, pooled, managed, fabric };

struct Allocation {
  char* start = nullptr;
  std::size_t size = 0;
  Kind kind = Kind::plain;
  int file = -1;
  bool is_peers = false;
};

// The 64 bytes of CUipcMemHandle and CUmemFabricHandle.
struct SharedHandle {
  std::array<char, 48> host;
  std::size_t size;
  pid_t owner;
  int file;
};

std::vector<Allocation> allocations;
std::vector<int> imported_files;
std::int64_t copies = 0;

const Allocation* allocation_at(const void* address) {
  const auto found = std::find_if(allocations.rbegin(), allocations.rend(), [&](const Allocation& one) {
    return address >= one.start && address < one.start + one.size;
  });
  return found != allocations.rend() ? &*found : nullptr;
}

int new_memory(std::size_t size) {
  const int file = ::memfd_create("made-up-gpu", MFD_CLOEXEC);
  return ::ftruncate(file, static_cast<off_t>(size)) == 0 ? file : -1;
}

Result map(void** address, std::size_t size, Kind kind, int file) {
  *address = ::mmap(kind == Kind::fabric ? *address : nullptr, size, PROT_READ | PROT_WRITE,
                    MAP_SHARED | (kind == Kind::fabric ? MAP_FIXED : 0), file, 0);
  if (*address == MAP_FAILED) return out_of_memory;
  allocations.push_back(
      {static_cast<char*>(*address), size, kind, file, std::ranges::count(imported_files, file) > 0});
  return success;
}

SharedHandle handle_for(int file, std::size_t size) {
  SharedHandle handle{{}, size, ::getpid(), file};
  own_host().copy(handle.host.data(), handle.host.size() - 1);
  return handle;
}

int import_file(const SharedHandle& handle) {
  const std::string path = "/proc/" + std::to_string(handle.owner) + "/fd/" + std::to_string(handle.file);
  return imported_files.emplace_back(::open(path.c_str(), O_RDWR | O_CLOEXEC));
}

bool is_peers(const void* address) {
  const Allocation* allocation = allocation_at(address);
  return allocation != nullptr && allocation->is_peers;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

std::int64_t double_copies() {
  return copies;
}

std::size_t double_allocated() {
  std::size_t total = 0;
  for (const Allocation& allocation : allocations) total += allocation.is_peers ? 0 : allocation.size;
  return total;
}

bool double_owns(const void* address) {
  return allocation_at(address) != nullptr;
}

int cuMemAlloc_v2(void** address, std::size_t size) {
  return map(address, size, Kind::plain, new_memory(size));
}

int cuMemAllocAsync(void** address, std::size_t size, void* /*stream*/) {
  return map(address, size, Kind::pooled, new_memory(size));
}

int cuMemAllocManaged(void** address, std::size_t size, unsigned /*flags*/) {
  return map(address, size, Kind::managed, new_memory(size));
}

int cuMemCreate(std::int64_t* handle, std::size_t size) {
  if (::access("/dev/nvidia-caps-imex-channels/channel0", R_OK) != 0) return not_permitted;
  return give<std::int64_t>(handle, new_memory(size));
}

int cuMemAddressReserve(void** address, std::size_t size) {
  *address = ::mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return success;
}

int cuMemMap(void* address, std::size_t size, std::size_t /*offset*/, std::int64_t handle) {
  return map(&address, size, Kind::fabric, static_cast<int>(handle));
}

int cuMemRetainAllocationHandle(std::int64_t* handle, void* address) {
  const Allocation* allocation = allocation_at(address);
  if (allocation == nullptr || allocation->kind != Kind::fabric) return invalid_value;
  return give<std::int64_t>(handle, allocation->file);
}

// Pinned, with a fabric handle, on device 0.
int cuMemGetAllocationPropertiesFromHandle(void* properties) {
  return give(properties, std::array<int, 4>{1, fabric_handle, 1, 0});
}

int cuMemExportToShareableHandle(void* out, std::int64_t handle) {
  return give(out, handle_for(static_cast<int>(handle), 0));
}

int cuMemImportFromShareableHandle(std::int64_t* out, const SharedHandle* handle) {
  const std::string there = handle->host.data();
  const bool is_cut_off = read_switch("domain." + there) != read_switch("domain." + own_host()) ||
                          read_switch("imex-down." + there) || read_switch("imex-down." + own_host());
  if (there != own_host() && is_cut_off) return not_permitted;
  return give<std::int64_t>(out, import_file(*handle));
}

int cuIpcGetMemHandle(void* handle, void* address) {
  const Allocation* allocation = allocation_at(address);
  return allocation == nullptr ? invalid_value : give(handle, handle_for(allocation->file, allocation->size));
}

int cuIpcOpenMemHandle_v2(void** address, SharedHandle handle, unsigned /*flags*/) {
  if (handle.host.data() != own_host()) return no_peer_access;
  return map(address, handle.size, Kind::plain, import_file(handle));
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
  const Kind kind = allocation->kind;
  switch (attribute) {
    case owning_context:
      return give<void*>(out, kind == Kind::pooled || kind == Kind::fabric ? nullptr : &the_handle);
    case memory_type:
      return give(out, device_memory);
    case buffer_id:
      return give<std::uint64_t>(out, allocation - allocations.data());
    case is_managed:
      return give(out, kind == Kind::managed ? 1 : 0);
    case is_ipc_capable:
      return give(out, kind == Kind::plain ? 1 : 0);
    case handle_types:
      return give<std::uint64_t>(out, kind == Kind::fabric ? fabric_handle : 0);
    case is_rdma_capable:
      return give(out, 1);
    case memory_pool:
      return give<void*>(out, nullptr);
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
  const bool is_spoilt = size > 0 && (is_peers(to) || is_peers(from)) && switch_of_gpu("bad-ipc", own_gpu());
  std::memcpy(to, from, size - (is_spoilt ? 1 : 0));
  return success;
}

int cuMemcpyDtoDAsync_v2(void* to, const void* from, std::size_t size, void* stream) {
  return cuMemcpyAsync(to, from, size, stream);
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace cuda_double
