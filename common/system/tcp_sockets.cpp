#include "common/system/tcp_sockets.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <cerrno>
#include <cstring>

#include "common/base/ip_address.hpp"

namespace presto {
namespace {

void set_socket_option(const Descriptor& socket, int level, int name, int value) {
  ::setsockopt(socket.get(), level, name, &value, sizeof value);
}

// A socket for the endpoint, which `attach` has bound or connected to it.
template <typename Attach>
Descriptor socket_for(const Endpoint& endpoint, Attach attach) {
  const std::optional<SocketAddress> address = socket_address_of(endpoint);
  if (!address) return {};
  Descriptor socket(::socket(address->storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (socket && !attach(socket, *address)) socket.reset();
  return socket;
}

}  // namespace

std::optional<SocketAddress> socket_address_of(const Endpoint& endpoint) {
  const std::optional<IpAddress> host = parse_ip_address(endpoint.address);
  if (!host) {
    errno = EINVAL;
    return std::nullopt;
  }
  const in_port_t port = htons(static_cast<in_port_t>(endpoint.port));
  SocketAddress address;
  const auto fill = [&](auto& form, auto& host_field) {
    std::memcpy(&host_field, host->bytes.data(), sizeof host_field);
    std::memcpy(&address.storage, &form, address.size = sizeof form);
  };
  sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = port};
  sockaddr_in v4{.sin_family = AF_INET, .sin_port = port};
  host->is_v6 ? fill(v6, v6.sin6_addr) : fill(v4, v4.sin_addr);
  return address;
}

Descriptor listen_at(const Endpoint& endpoint) {
  return socket_for(endpoint, [](const Descriptor& socket, const SocketAddress& address) {
    set_socket_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address.storage.ss_family == AF_INET6) set_socket_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    return ::bind(socket.get(), address.get(), address.size) == 0 && ::listen(socket.get(), SOMAXCONN) == 0;
  });
}

Descriptor listen_on_every_address(int port) {
  Descriptor listener = listen_at({"::", port});
  return listener || errno == EADDRINUSE ? std::move(listener) : listen_at({"0.0.0.0", port});
}

Descriptor start_connecting(const Endpoint& endpoint) {
  return socket_for(endpoint, [](const Descriptor& socket, const SocketAddress& address) {
    return ::connect(socket.get(), address.get(), address.size) == 0 || errno == EINPROGRESS;
  });
}

int await_connection(const Descriptor& socket, const Deadline& deadline) {
  int failure = ETIMEDOUT;
  socklen_t size = sizeof failure;
  if (wait_until_ready(socket.get(), POLLOUT, deadline))
    ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &failure, &size);
  return failure;
}

void send_without_delay(const Descriptor& socket) {
  set_socket_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
}

int port_of(const Descriptor& socket) {
  // Both families keep the port at the same offset.
  sockaddr_in6 address{};
  socklen_t size = sizeof address;
  ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

void reset_on_close(int socket) {
  const linger none{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &none, sizeof none);
}

namespace {

std::vector<int> connect_to_all(const std::vector<Endpoint>& endpoints, const Deadline& deadline,
                                std::vector<Descriptor>& sockets) {
  std::vector<int> failures;
  for (const Endpoint& endpoint : endpoints) {
    sockets.push_back(start_connecting(endpoint));
    failures.push_back(sockets.back() ? ETIMEDOUT : errno);
  }
  for (std::size_t i = 0; i < sockets.size(); ++i) {
    if (!sockets[i]) continue;
    failures[i] = await_connection(sockets[i], deadline);
    reset_on_close(sockets[i].get());
  }
  return failures;
}

}  // namespace

std::vector<int> try_connections(const std::vector<Endpoint>& endpoints, const Deadline& deadline) {
  std::vector<Descriptor> sockets;
  return connect_to_all(endpoints, deadline, sockets);
}

}  // namespace presto
