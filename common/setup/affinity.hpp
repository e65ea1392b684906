// The calling process's CPUs and memory policy. On failure, errno is set.
#pragma once

#include <optional>

#include "common/base/id_set.hpp"

namespace presto {

// The most that a kernel can be built for.
inline constexpr int max_kernel_cpus = 8192;
inline constexpr int max_kernel_numa_nodes = 1024;

std::optional<IdSet> get_affinity();
bool set_affinity(const IdSet& cpus);
bool allow_every_cpu();

// Returns the nodes that the kernel then reports: none if it has kept another policy.
std::optional<IdSet> set_memory_binding(const IdSet& nodes);

}  // namespace presto
