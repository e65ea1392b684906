// This process's soft limit on locked memory, against which RDMA registers its buffers.
#pragma once

#include <cstdint>

namespace presto {

// To `bytes`, or as near as the hard limit allows.
void set_memlock_limit(std::uint64_t bytes);

// To the hard limit.
void raise_memlock_limit();

}  // namespace presto
