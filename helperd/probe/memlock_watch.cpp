#include "helperd/probe/memlock_watch.hpp"

#include <ucs/debug/log_def.h>

#include <array>
#include <cstdio>
#include <string_view>

#include "common/probing/memlock_exit.hpp"

namespace presto {
namespace {

// UCX adds its advice on `ulimit -l` to every verbs call that fails for want of memory under a limit.
ucs_log_func_rc_t read_ucx_error(const char* /*file*/, unsigned /*line*/, const char* /*function*/,
                                 ucs_log_level_t level, const ucs_log_component_config_t* /*component*/,
                                 const char* format, va_list arguments) {
  if (level > UCS_LOG_LEVEL_ERROR) return UCS_LOG_FUNC_RC_CONTINUE;
  std::array<char, 1024> message{};
  std::vsnprintf(message.data(), message.size(), format, arguments);
  if (std::string_view(message.data()).find("ulimit -l") != std::string_view::npos)
    exit_if_memlock_is_limited();
  return UCS_LOG_FUNC_RC_CONTINUE;
}

}  // namespace

void watch_for_memlock(const WorkerLibraries& libraries) {
  decltype(::ucs_log_push_handler)* push_handler = nullptr;
  bind_symbol(libraries.load("libucp.so.0"), "ucs_log_push_handler", push_handler);
  push_handler(read_ucx_error);
}

}  // namespace presto
