#include "common/probing/memlock_exit.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/judgement/judgement.hpp"
#include "common/system/descriptor.hpp"

namespace presto {
namespace {

constexpr int memlock_exit_status = 12;

}  // namespace

bool memlock_is_limited() {
  rlimit memlock{};
  return ::getrlimit(RLIMIT_MEMLOCK, &memlock) == 0 && memlock.rlim_cur != RLIM_INFINITY;
}

// Its last words are the soft and the hard limit.
void exit_if_memlock_is_limited() {
  rlimit memlock{};
  if (::getrlimit(RLIMIT_MEMLOCK, &memlock) != 0 || memlock.rlim_cur == RLIM_INFINITY) return;
  write_all(STDERR_FILENO, text("\n{} {}\n", memlock.rlim_cur, memlock.rlim_max));
  ::_exit(memlock_exit_status);
}

std::optional<Finding> explain_memlock_exit(std::optional<int> wait_status, const std::string& last_words,
                                            std::size_t rails) {
  if (!wait_status || !WIFEXITED(*wait_status) || WEXITSTATUS(*wait_status) != memlock_exit_status)
    return std::nullopt;
  const std::vector<std::string> limits = split(last_words, ' ');
  const std::optional<std::int64_t> soft = limits.size() == 2 ? parse_integer(limits[0]) : std::nullopt;
  if (!soft) return std::nullopt;
  return memlock_exhausted(static_cast<std::uint64_t>(*soft), limits[0] != limits[1], rails);
}

}  // namespace presto
