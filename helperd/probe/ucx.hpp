// The few UCX calls that the probe makes, bound at run time. UCP's parameter blocks carry field masks, so one
// build works with every 1.x release from 1.10.
#pragma once

#include <ucp/api/ucp.h>
#include <ucs/debug/log_def.h>

#include <string>
#include <string_view>
#include <vector>

#include "common/judgement/observations.hpp"
#include "common/system/tcp_sockets.hpp"
#include "helperd/probe/worker_libraries.hpp"

#define PRESTO_UCX_FUNCTIONS(EACH) \
  EACH(ucs_status_string)          \
  EACH(ucp_get_version_string)     \
  EACH(ucp_config_read)            \
  EACH(ucp_config_release)         \
  EACH(ucp_init_version)           \
  EACH(ucp_context_print_info)     \
  EACH(ucp_cleanup)                \
  EACH(ucp_worker_destroy)         \
  EACH(ucp_worker_get_address)     \
  EACH(ucs_log_push_handler)       \
  EACH(ucp_worker_create)          \
  EACH(ucp_ep_print_info)          \
  EACH(ucp_worker_progress)        \
  EACH(ucp_listener_create)        \
  EACH(ucp_listener_destroy)       \
  EACH(ucp_ep_create)              \
  EACH(ucp_tag_send_nbx)           \
  EACH(ucp_tag_send_sync_nbx)      \
  EACH(ucp_tag_recv_nbx)           \
  EACH(ucp_request_check_status)   \
  EACH(ucp_request_free)

namespace presto {

// UCX and libibverbs tell their reasons only by printing them, so a probe's output is a file that it can
// read. This gives the first line in the file `output` that has `mark`, without a log prefix; empty if there
// is none.
std::string first_printed_line(int output, std::string_view mark);

// Contexts and workers are left for the process's end to release: their destructors can hang on a dead
// fabric. All members throw std::runtime_error.
struct Ucx {
  explicit Ucx(const WorkerLibraries& libraries);

  // By the UCX_* variables as they are now.
  ucp_context_h make_context() const;
  ucp_worker_h make_worker(ucp_context_h context) const;
  std::vector<UcxResource> resources_of(ucp_context_h context) const;

  // Those of the lanes that a message takes first, as against those that only set up the connection or keep
  // it alive.
  std::vector<std::string> data_transports_of(ucp_ep_h endpoint) const;
  bool has_cuda_ipc(ucp_ep_h endpoint) const;

  // Gives why it cannot, or nothing.
  std::string listen(ucp_worker_h worker, const Endpoint& endpoint, ucp_listener_conn_handler_t handler,
                     ucp_listener_h& listener) const;

  // `status` in words, with the reason that UCX has logged.
  std::string explain(ucs_status_t status) const;
  void require(ucs_status_t status) const;

  std::string path;                                                // of libucp
#define PRESTO_UCX_MEMBER(name) decltype(::name)* name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  PRESTO_UCX_FUNCTIONS(PRESTO_UCX_MEMBER)
#undef PRESTO_UCX_MEMBER
};

}  // namespace presto
