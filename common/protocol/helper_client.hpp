// The caller's side of presto-helperd's socket. It is safe inside a threaded process: it raises no signal,
// its descriptors are close-on-exec, and no wait outlasts the deadline.
#pragma once

#include <string>

#include "common/base/deadline.hpp"
#include "common/protocol/messages.hpp"

namespace presto {

struct RawAnswer {
  std::string bytes;
  Descriptor attached;
};

// For root only: the bytes for parse_launch_answer(), with the lease unless the daemon has refused. The ports
// are leased for as long as any copy of it is open. Throws Refusal if the daemon is down or hung.
RawAnswer ask_for_launch(const std::string& socket_path, const LaunchQuery& query, const Deadline& deadline);

// For anyone. Throws Refusal likewise, and if the daemon is of another protocol.
StatusAnswer ask_for_status(const std::string& socket_path, const Deadline& deadline,
                            const StatusQuery& query = {});

// For anyone. Throws Refusal if the daemon is down or hung.
void tell_of_blame(const std::string& socket_path, const BlameQuery& blame, const Deadline& deadline);

}  // namespace presto
