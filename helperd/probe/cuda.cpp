#include "helperd/probe/cuda.hpp"

#include "common/base/format.hpp"

namespace presto {
namespace {

constexpr void* default_stream = nullptr;

bool has_function(void* library, const char* name) {
  return ::dlsym(library, name) != nullptr;
}

// There is no header to build against, so the arguments give the function its type.
template <typename... Arguments>
int call_cuda(void* library, const char* name, Arguments... arguments) {
  int (*function)(Arguments...) = nullptr;
  bind_symbol(library, name, function);
  return function(arguments...);
}

}  // namespace

void Cuda::require(int result, const char* doing) const {
  if (result == 0) return;
  const char* words = nullptr;
  call_cuda(library_, "cuGetErrorString", result, &words);
  throw CudaError(result, text("{} fails with \"{}\" (CUDA error {})", doing,
                               words != nullptr ? words : "no description", result));
}

Cuda::Cuda(void* library, const GpuOrder& order) : library_(library), memory_(order.memory) {
  require(call_cuda(library, "cuInit", 0U), "starting CUDA");
  // By its address, since a lost GPU shifts the numbers of those after it.
  int device = 0;
  require(has_function(library, "cuDeviceGetByPCIBusId")
              ? call_cuda(library, "cuDeviceGetByPCIBusId", &device, order.pci.c_str())
              : call_cuda(library, "cuDeviceGet", &device, 0),
          "finding it");
  void* context = nullptr;
  require(call_cuda(library, "cuDevicePrimaryCtxRetain", &context, device), "making a context");
  require(call_cuda(library, "cuCtxPushCurrent_v2", context), "making a context");
}

std::byte* Cuda::allocate(std::size_t bytes) const {
  constexpr unsigned attach_global = 1;
  std::byte* start = nullptr;
  if (memory_ == GpuMemory::managed) {
    require(call_cuda(library_, "cuMemAllocManaged", &start, bytes, attach_global),
            "allocating managed memory");
  } else if (memory_ == GpuMemory::async_pool && has_function(library_, "cuMemAllocAsync")) {
    require(call_cuda(library_, "cuMemAllocAsync", &start, bytes, default_stream),
            "allocating from an async pool");
    require(call_cuda(library_, "cuStreamSynchronize", default_stream), "allocating from an async pool");
  } else {
    require(call_cuda(library_, "cuMemAlloc_v2", &start, bytes), "allocating memory");
  }
  return start;
}

void Cuda::copy(void* to, const void* from, std::size_t bytes) const {
  require(call_cuda(library_, "cuMemcpyAsync", to, from, bytes, default_stream), "a copy");
  require(call_cuda(library_, "cuStreamSynchronize", default_stream), "a copy");
}

void Cuda::read_memory_use(GpuSeen& seen) const {
  if (has_function(library_, "cuMemGetInfo_v2"))
    require(call_cuda(library_, "cuMemGetInfo_v2", &seen.free_bytes, &seen.total_bytes),
            "reading its memory's use");
}

const Cuda& cuda_for(const GpuOrder& order, const WorkerLibraries& libraries) {
  static const Cuda cuda(libraries.load("libcuda.so.1"), order);
  return cuda;
}

}  // namespace presto
