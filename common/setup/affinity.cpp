#include "common/setup/affinity.hpp"

#include <numa.h>
#include <numaif.h>

#include <memory>

namespace presto {
namespace {

using NumaMask = std::unique_ptr<bitmask, void (*)(bitmask*)>;

NumaMask mask_of(const IdSet& ids, int bits) {
  NumaMask mask(::numa_bitmask_alloc(static_cast<unsigned>(bits)), ::numa_bitmask_free);
  for (const int id : ids) ::numa_bitmask_setbit(mask.get(), static_cast<unsigned>(id));
  return mask;
}

IdSet ids_in(const NumaMask& mask) {
  IdSet ids;
  for (unsigned bit = 0; bit < mask->size; ++bit) {
    if (::numa_bitmask_isbitset(mask.get(), bit) != 0) ids.insert(static_cast<int>(bit));
  }
  return ids;
}

}  // namespace

std::optional<IdSet> get_affinity() {
  const NumaMask mask = mask_of({}, max_kernel_cpus);
  return ::numa_sched_getaffinity(0, mask.get()) < 0 ? std::nullopt : std::optional(ids_in(mask));
}

bool set_affinity(const IdSet& cpus) {
  return ::numa_sched_setaffinity(0, mask_of(cpus, max_kernel_cpus).get()) == 0;
}

// Not numa_set_membind(), which prints its failure and does not return it.
std::optional<IdSet> set_memory_binding(const IdSet& nodes) {
  const NumaMask mask = mask_of(nodes, max_kernel_numa_nodes);
  int policy = MPOL_DEFAULT;
  if (::set_mempolicy(MPOL_BIND, mask->maskp, mask->size + 1) != 0 ||
      ::get_mempolicy(&policy, mask->maskp, mask->size + 1, nullptr, 0) != 0) {
    return std::nullopt;
  }
  return policy == MPOL_BIND ? ids_in(mask) : IdSet{};
}

}  // namespace presto
