#include "helperd/probe/ucx.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "common/base/strings.hpp"
#include "common/probing/probe_faults.hpp"
#include "common/probing/probe_process.hpp"

namespace presto {
namespace {

template <typename Handle>
std::vector<std::string> printed_lines(void (*print)(Handle, std::FILE*), Handle handle) {
  char* buffer = nullptr;
  std::size_t size = 0;
  std::FILE* stream = ::open_memstream(&buffer, &size);
  if (stream == nullptr) throw std::bad_alloc();
  print(handle, stream);
  std::fclose(stream);
  std::vector<std::string> lines = split({buffer, size}, '\n');
  std::free(buffer);
  return lines;
}

// UCX adds its advice on `ulimit -l` to every verbs call that fails for want of memory under a limit.
ucs_log_func_rc_t watch_for_memlock(const char* /*file*/, unsigned /*line*/, const char* /*function*/,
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

std::string first_printed_line(int output, std::string_view mark) {
  std::fflush(nullptr);
  std::string printed(65536, '\0');
  printed.resize(
      static_cast<std::size_t>(std::max<ssize_t>(::pread(output, printed.data(), printed.size(), 0), 0)));
  for (const std::string& line : split(printed, '\n')) {
    if (line.find(mark) != std::string::npos) return without_log_prefix(line).substr(0, 300);
  }
  return {};
}

Ucx::Ucx(const WorkerLibraries& libraries) {
  // libucm and libucs need each other. Where libucm binds at once, it loads only as a part of libucs.
  for (const char* soname : {"libucm.so.0", "libucs.so.0", "libuct.so.0"}) libraries.preload(soname);
  void* library = libraries.load("libucp.so.0");
  path = path_of_library(library);
#define PRESTO_UCX_BIND(name) bind_symbol(library, #name, name);
  PRESTO_UCX_FUNCTIONS(PRESTO_UCX_BIND)
#undef PRESTO_UCX_BIND
  libraries.preload("libibverbs.so.1");
  ucs_log_push_handler(watch_for_memlock);
}

ucp_context_h Ucx::make_context() const {
  ucp_config_t* config = nullptr;
  require(ucp_config_read(nullptr, nullptr, &config));
  // Not UCP_FEATURE_WAKEUP: only EFA lacks it, and there the workers' config turns it off.
  const ucp_params_t parameters{.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
  ucp_context_h context = nullptr;
  const ucs_status_t status = ucp_init_version(1, 10, &parameters, config, &context);
  ucp_config_release(config);
  require(status);
  return context;
}

ucp_worker_h Ucx::make_worker(ucp_context_h context) const {
  const ucp_worker_params_t parameters{};
  ucp_worker_h worker = nullptr;
  require(ucp_worker_create(context, &parameters, &worker));
  return worker;
}

// No call returns the resources that survived UCX_TLS and UCX_NET_DEVICES; they are only printed:
//   #      resource 1  :  md 0  dev 0  flags a- ud_verbs/rxe0:1
std::vector<UcxResource> Ucx::resources_of(ucp_context_h context) const {
  std::vector<UcxResource> resources;
  for (const std::string& line : printed_lines(ucp_context_print_info, context)) {
    const bool only_for_wireup = line.find(" flags a") != std::string::npos;
    if (line.find(" resource ") == std::string::npos || only_for_wireup) continue;
    const std::vector<std::string> names = split(line.substr(line.rfind(' ') + 1), '/');
    if (names.size() == 2) resources.push_back({names[0], names[1]});
  }
  return resources;
}

// ucp_ep_query() does not tell what a lane is for, so this reads what is printed:
//   #      lane[1]:  2:srd/rdmap145s0:1.0 md[1]  -> md[1]/ib/sysdev[0] rma_bw#0 am am_bw#0
// Only the lane "am" counts. A sound endpoint can hold a TCP lane for rendezvous that no message takes, and
// the rails' counters tell which way the payload went.
std::vector<std::string> Ucx::data_transports_of(ucp_ep_h endpoint) const {
  std::vector<std::string> transports;
  for (const std::string& line : printed_lines(ucp_ep_print_info, endpoint)) {
    const std::vector<std::string> words = split(line, ' ');
    const std::size_t slash = line.find('/');
    if (line.find(" lane[") == std::string::npos || slash == std::string::npos ||
        std::ranges::count(words, "am") == 0)
      continue;
    const std::size_t start = line.rfind(':', slash) + 1;
    std::string transport = line.substr(start, slash - start);
    if (std::ranges::count(transports, transport) == 0) transports.push_back(std::move(transport));
  }
  return transports;
}

bool Ucx::has_cuda_ipc(ucp_ep_h endpoint) const {
  return std::ranges::any_of(printed_lines(ucp_ep_print_info, endpoint), [](const std::string& line) {
    return line.find(" lane[") != std::string::npos && line.find(":cuda_ipc/") != std::string::npos;
  });
}

std::string Ucx::listen(ucp_worker_h worker, const Endpoint& endpoint, ucp_listener_conn_handler_t handler,
                        ucp_listener_h& listener) const {
  const std::optional<SocketAddress> address = socket_address_of(endpoint);
  if (!address) return "it is no IP address";
  const ucp_listener_params_t parameters{
      .field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
      .sockaddr = {address->get(), address->size},
      .conn_handler = handler};
  const ucs_status_t status = ucp_listener_create(worker, &parameters, &listener);
  if (status == UCS_OK) return {};
  // The kernel's reason is plainer than UCX's, which calls a port in use a busy device.
  return listen_at(endpoint) ? explain(status) : describe_errno(errno);
}

std::string Ucx::explain(ucs_status_t status) const {
  std::string reason = first_printed_line(STDOUT_FILENO, " UCX  ERROR ");
  if (reason.empty()) reason = first_printed_line(STDOUT_FILENO, " UCX  WARN ");
  return ucs_status_string(status) + (reason.empty() ? "" : " (" + reason + ')');
}

void Ucx::require(ucs_status_t status) const {
  if (status != UCS_OK) throw std::runtime_error(explain(status));
}

}  // namespace presto
