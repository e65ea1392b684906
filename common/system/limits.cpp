#include "common/system/limits.hpp"

#include <sys/resource.h>

#include <algorithm>

namespace presto {

// A limit that stays too low is the probe's to name, so a failure here needs no word of its own.
void set_memlock_limit(std::uint64_t bytes) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_MEMLOCK, &limit) != 0) return;
  limit.rlim_cur = std::min<rlim_t>(bytes, limit.rlim_max);
  ::setrlimit(RLIMIT_MEMLOCK, &limit);
}

void raise_memlock_limit() {
  set_memlock_limit(RLIM_INFINITY);
}

}  // namespace presto
