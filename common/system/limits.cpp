#include "common/system/limits.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace presto {
namespace {

struct SettledLimit {
  int resource;
  const char* variable;
  rlim_t enough = RLIM_INFINITY;
};

constexpr std::array<SettledLimit, 7> settled_limits{{
    {RLIMIT_MEMLOCK, "SLURM_RLIMIT_MEMLOCK"},
    // The hard limit may be a billion, and some programs close every number up to the soft one.
    {RLIMIT_NOFILE, "SLURM_RLIMIT_NOFILE", 524288},
    {RLIMIT_NPROC, "SLURM_RLIMIT_NPROC"},
    {RLIMIT_AS, "SLURM_RLIMIT_AS"},
    {RLIMIT_DATA, "SLURM_RLIMIT_DATA"},
    {RLIMIT_FSIZE, "SLURM_RLIMIT_FSIZE"},
    {RLIMIT_CPU, "SLURM_RLIMIT_CPU"},
}};

constexpr char propagated_mark = 'U';

// A limit that stays too low is for the checks to name, so a failure here needs no word of its own.
void set_soft_limit(int resource, rlim_t wanted) {
  rlimit limit{};
  if (::getrlimit(resource, &limit) != 0) return;
  limit.rlim_cur = std::min(wanted, limit.rlim_max);
  ::setrlimit(resource, &limit);
}

}  // namespace

std::vector<std::string> raise_limits(const Environment& job) {
  std::vector<std::string> lowering;
  for (const SettledLimit& limit : settled_limits) {
    set_soft_limit(limit.resource, std::max<rlim_t>(limit.enough, soft_limit(limit.resource)));
    if (!value_of(job, limit.variable).starts_with(propagated_mark)) lowering.emplace_back(limit.variable);
  }
  return lowering;
}

void anticipate_limits(const Environment& job, std::uint64_t address_space_bytes) {
  for (const SettledLimit& limit : settled_limits) {
    if (const std::string value = value_of(job, limit.variable); value.starts_with(propagated_mark))
      set_soft_limit(limit.resource, std::strtoull(value.c_str() + 1, nullptr, 10));
  }
  if (address_space_bytes != 0) set_soft_limit(RLIMIT_AS, address_space_bytes);
}

std::uint64_t soft_limit(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(resource, &limit);
  return limit.rlim_cur;
}

}  // namespace presto
