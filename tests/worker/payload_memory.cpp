#include "tests/worker/payload_memory.hpp"

#include <dlfcn.h>

#include <stdexcept>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"

namespace presto {
namespace {

template <typename Function>
Function* cuda_function(const char* name) {
  void* library = ::dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr || ::dlsym(library, "double_copies") == nullptr) {
    throw std::runtime_error("GPU memory needs the libcuda of tests/doubles");
  }
  return reinterpret_cast<Function*>(::dlsym(library, name));
}

}  // namespace

std::span<std::uint32_t> allocate_payload(PayloadMemory kind, std::size_t megabytes) {
  const std::size_t bytes = megabytes << 20U;
  const std::size_t words = bytes / sizeof(std::uint32_t);
  if (kind == PayloadMemory::host) return {new std::uint32_t[words](), words};
  void* start = nullptr;
  if (cuda_function<int(void**, int)>("cuDevicePrimaryCtxRetain")(&start, 0) != 0)
    throw std::runtime_error("the made-up GPU takes no context");
  const int failure =
      kind == PayloadMemory::cuda
          ? cuda_function<int(void**, std::size_t)>("cuMemAlloc_v2")(&start, bytes)
          : cuda_function<int(void**, std::size_t, void*)>("cuMemAllocAsync")(&start, bytes, nullptr);
  if (failure != 0) throw std::runtime_error("the made-up GPU has no more memory");
  return {static_cast<std::uint32_t*>(start), words};
}

std::string describe_effort(PayloadMemory kind) {
  std::vector<std::string> counts;
  if (kind != PayloadMemory::host) {
    counts = {text("{} CUDA copies", cuda_function<std::int64_t()>("double_copies")()),
              text("{} MiB of GPU memory", cuda_function<std::size_t()>("double_allocated")() >> 20U)};
  }
  if (void* messages = ::dlsym(RTLD_DEFAULT, "double_messages"))
    counts.push_back(text("{} messages", reinterpret_cast<std::int64_t (*)()>(messages)()));
  return counts.empty() ? "" : ": " + join(counts, ", ");
}

}  // namespace presto
