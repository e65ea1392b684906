// Plain TCP. Addresses are numeric, and nothing blocks beyond its deadline.
#pragma once

#include <sys/socket.h>

#include <optional>
#include <string>
#include <vector>

#include "common/system/descriptor.hpp"

namespace presto {

struct Endpoint {
  std::string address;
  int port = 0;
};

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = 0;

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
};

// Nothing, with errno set, if the address is none.
std::optional<SocketAddress> socket_address_of(const Endpoint& endpoint);

// These give sockets that do not block. They are empty, with errno set, on failure.
Descriptor listen_at(const Endpoint& endpoint);
Descriptor listen_on_every_address(int port);
Descriptor start_connecting(const Endpoint& endpoint);

// 0, or the errno: ETIMEDOUT where no answer came.
int await_connection(const Descriptor& socket, const Deadline& deadline);

int port_of(const Descriptor& socket);

// For small messages that are each awaited.
void send_without_delay(const Descriptor& socket);

// Makes closing the socket reset its connection, so that no TIME_WAIT is left on either side.
void reset_on_close(int socket);

// Connects to all at once, and hangs up. Gives what await_connection() does for each.
std::vector<int> try_connections(const std::vector<Endpoint>& endpoints, const Deadline& deadline);

}  // namespace presto
