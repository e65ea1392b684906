#include "common/probing/probe_faults.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/judgement/judgement.hpp"
#include "common/probing/probe_process.hpp"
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

Finding explain_probe_end(std::optional<int> wait_status, const std::string& last_words,
                          const std::string& doing, std::size_t rails, const char* way_around) {
  const std::vector<std::string> limits = split(last_words, ' ');
  const std::optional<std::int64_t> soft = limits.size() == 2 ? parse_integer(limits[0]) : std::nullopt;
  if (soft && wait_status && WIFEXITED(*wait_status) && WEXITSTATUS(*wait_status) == memlock_exit_status)
    return memlock_exhausted(static_cast<std::uint64_t>(*soft), limits[0] != limits[1], rails);
  return make_finding(
      Code::probe_crashed,
      text("the probe {} while {}{}", wait_status ? describe_wait_status(*wait_status) : "ended", doing,
           last_words.empty() ? "" : ": " + last_words),
      text("A worker would probably crash there too. See that UCX, libibverbs and its providers "
           "belong together, and read dmesg. {}",
           way_around));
}

Finding explain_probe_hang(const std::string& doing, double seconds, const char* way_around) {
  return make_finding(
      Code::probe_hung, text("the probe hung while {}, and was stopped after {:.0f} s", doing, seconds),
      text("A worker would probably hang there too. Look in dmesg for a stuck device or file system. If the "
           "node is only slow, as GPUs are without nvidia-persistenced, raise --presto-timeout "
           "(presto-slots: --timeout). {}",
           way_around));
}

}  // namespace presto
