// Unix sockets. No call here raises SIGPIPE.
#pragma once

#include <sys/types.h>
#include <sys/un.h>

#include <string>
#include <string_view>

#include "common/system/descriptor.hpp"

namespace presto {

// Only root may connect to it, so its queue has room when users have filled that of `socket_path`.
std::string reserve_socket_path(const std::string& socket_path);

// Throws Refusal if the path does not fit.
sockaddr_un socket_address(const std::string& path);

// Waits for room in the listener's queue until the deadline. Invalid, with errno set, on failure; EAGAIN
// means that the queue stayed full.
Descriptor connect_locally(const std::string& path, const Deadline& deadline);

// Close-on-exec, of SOCK_STREAM or SOCK_SEQPACKET. Throws std::system_error.
std::pair<Descriptor, Descriptor> socket_pair(int type);

// As send() and recv() that do not block. A descriptor travels with the first byte; -1 is none.
ssize_t send_with_descriptor(int socket, std::string_view bytes, int descriptor);
ssize_t receive_with_descriptor(int socket, std::string& append_to, Descriptor& descriptor);

}  // namespace presto
