// libcuda and NVML for the GPUs of efa-node.sh. Both tell the same story, by these switches of efa/wire.hpp,
// in which N is a GPU's number:
//
//   cuinit.HOST         cuInit() fails with this code. With 803 NVML does not start either.
//   lost.HOST.N         CUDA does not list the GPU, and NVML has no handle for it.
//   mig.HOST.N          It is in MIG mode without an instance, so CUDA does not list it.
//   ecc.HOST.N          It counts uncorrectable errors. With 2 it also takes no context.
//   held.HOST.N         Another process has it, in exclusive mode.
//   used.HOST.N         Another process has so many of its 96 GiB.
//   bar1.HOST.N         Its BAR1 has so many MiB.
//   nvlinks, nvlinks.HOST.N  How many of its 18 NVLinks are active.
//   bad-ipc.HOST.N      What it copies to or from another GPU lacks its last byte.
//   exclusive           Each GPU takes one context at a time.
//   context-cost        How many microseconds a context takes.
//   domain.HOST         The node's GPUs are in the multi-node NVLink domain of this number.
//   imex-down.HOST      Its IMEX daemon does not run, so no memory crosses to or from another node.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>

#include "tests/doubles/efa/wire.hpp"

namespace cuda_double {

using efa_double::own_host;
using efa_double::read_switch;

// The numbers of cuda.h.
enum Result {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  device_unavailable = 46,
  no_device = 100,
  invalid_device = 101,
  ecc_uncorrectable = 214,
  no_peer_access = 217,
  not_found = 500,
  not_permitted = 800,
  driver_mismatch = 803
};

inline constexpr int bus_of_first_gpu = 0x10;
inline constexpr std::uint64_t gpu_bytes = std::uint64_t{96} << 30U;

inline int the_handle = 0;  // its address stands for the context, and for every stream and event

inline std::optional<std::int64_t> switch_of_gpu(const std::string& name, int gpu) {
  return read_switch(name + '.' + own_host() + '.' + std::to_string(gpu));
}

inline int gpu_at(const char* pci) {
  const std::string address = pci;
  return std::stoi(address.substr(address.find(':') + 1), nullptr, 16) - bus_of_first_gpu;
}

// A process has one GPU: the first in CUDA_VISIBLE_DEVICES, by its number or its UUID.
inline int own_gpu() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  const std::string first = visible != nullptr ? visible : "0";
  return static_cast<int>(std::strtol(first.c_str() + (first.starts_with("GPU-") ? 4 : 0), nullptr, 16));
}

template <typename Value>
Result give(void* out, Value value) {
  if (out != nullptr) *static_cast<Value*>(out) = value;
  return success;
}

}  // namespace cuda_double
