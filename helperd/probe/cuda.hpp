// The few calls of CUDA's driver that the probe makes, bound at run time. Nothing is freed: the context and
// its memory end with the process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

#include "common/probing/probe_messages.hpp"
#include "helperd/probe/worker_libraries.hpp"

namespace presto {

class CudaError : public std::runtime_error {
 public:
  CudaError(int number, const std::string& words) : std::runtime_error(words), code(number) {}
  int code;
};

// All members throw CudaError, and the constructor std::runtime_error if the library lacks a function.
class Cuda {
 public:
  Cuda(void* library, const GpuOrder& order);

  std::byte* allocate(std::size_t bytes) const;  // of the worker's kind
  void copy(void* to, const void* from, std::size_t bytes) const;
  void read_memory_use(GpuSeen& seen) const;

 private:
  void require(int result, const char* doing) const;

  void* library_;
  GpuMemory memory_;
};

// The process's one context, made at the first call.
const Cuda& cuda_for(const GpuOrder& order, const WorkerLibraries& libraries);

}  // namespace presto
