// For LD_PRELOAD: shows a memlock limit of $DOUBLE_MEMLOCK_MB, or none, on machines whose own cannot be
// raised. It changes no real limit. The made-up EFAs pin nothing, and keep to the same variable.
#include <sys/resource.h>

#include <cerrno>
#include <cstdlib>
#include <string_view>

extern "C" __attribute__((visibility("default"))) int getrlimit(__rlimit_resource_t resource,
                                                                rlimit* limit) noexcept {
  const int result = ::prlimit(0, static_cast<__rlimit_resource>(resource), nullptr, limit);
  // These would ask the nodes for the made-up limit.
  const std::string_view program = program_invocation_short_name;
  if (resource != RLIMIT_MEMLOCK || program == "srun" || program == "sbatch" || program == "salloc")
    return result;
  const char* megabytes = std::getenv("DOUBLE_MEMLOCK_MB");
  limit->rlim_cur = limit->rlim_max =
      megabytes != nullptr ? std::strtoul(megabytes, nullptr, 10) << 20U : RLIM_INFINITY;
  return result;
}
