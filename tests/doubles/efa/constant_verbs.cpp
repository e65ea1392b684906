// Calls that UCX links, and to which a made-up EFA always gives one answer. None reads its arguments, so this
// file does without verbs.h and its prototypes.
#include <cerrno>

#include "tests/doubles/constant_answer.hpp"

namespace {

constexpr int fork_protection_unneeded = 2;

int unsupported() {
  return errno = EOPNOTSUPP;
}

}  // namespace

ANSWER(ibv_fork_init, 0)
ANSWER(ibv_is_fork_initialized, fork_protection_unneeded)
ANSWER(ibv_node_type_str, "unspecified")
ANSWER(ibv_event_type_str, "event")
ANSWER(ibv_ack_async_event, unsupported())
ANSWER(ibv_ack_cq_events, unsupported())
ANSWER(ibv_destroy_srq, unsupported())
ANSWER(ibv_get_async_event, unsupported())
ANSWER(ibv_get_cq_event, unsupported())
ANSWER(ibv_query_ece, unsupported())
ANSWER(ibv_query_port_speed, unsupported())
ANSWER(ibv_set_ece, unsupported())
