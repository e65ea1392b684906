#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace presto {

// The last two are the made-up GPU's of tests/doubles/cuda: as from cudaMalloc(), and from cudaMallocAsync().
enum class PayloadMemory { host, cuda, cuda_pool };

// It is never freed. Throws std::runtime_error.
std::span<std::uint32_t> allocate_payload(PayloadMemory kind, std::size_t megabytes);

// ": 12 CUDA copies, 1088 MiB of GPU memory, 40 messages", as far as the doubles have counted this process.
std::string describe_effort(PayloadMemory kind);

}  // namespace presto
