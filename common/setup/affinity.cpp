#include "common/setup/affinity.hpp"

#include <numa.h>
#include <numaif.h>

#include <bit>
#include <limits>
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
  constexpr unsigned word_bits = std::numeric_limits<unsigned long>::digits;
  for (unsigned word = 0; word < mask->size / word_bits; ++word) {
    for (unsigned long rest = mask->maskp[word]; rest != 0; rest &= rest - 1)
      ids.insert(static_cast<int>(word * word_bits) + std::countr_zero(rest));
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

bool allow_every_cpu() {
  const NumaMask mask = mask_of({}, max_kernel_cpus);
  std::fill_n(mask->maskp, ::numa_bitmask_nbytes(mask.get()) / sizeof *mask->maskp, ~0UL);
  return ::numa_sched_setaffinity(0, mask.get()) == 0;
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
