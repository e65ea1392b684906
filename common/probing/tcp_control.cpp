#include "common/probing/tcp_control.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <memory>

#include "common/base/strings.hpp"

namespace presto {
namespace {

constexpr std::size_t max_ungreeted = 32;

void set_socket_option(const Descriptor& socket, int level, int name, int value) {
  ::setsockopt(socket.get(), level, name, &value, sizeof value);
}

// A socket for the endpoint, which `attach` has bound or connected to it.
template <typename Attach>
Descriptor socket_for(const Endpoint& endpoint, Attach attach) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(endpoint.address.c_str(), std::to_string(endpoint.port).c_str(), &hints, &found) != 0) {
    errno = EINVAL;
    return {};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> address(found, ::freeaddrinfo);
  Descriptor socket(::socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return {};
  set_socket_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  if (!attach(socket, *address)) socket.reset();
  return socket;
}

}  // namespace

Descriptor listen_at(const Endpoint& endpoint) {
  return socket_for(endpoint, [](const Descriptor& socket, const addrinfo& address) {
    set_socket_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address.ai_family == AF_INET6) set_socket_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    return ::bind(socket.get(), address.ai_addr, address.ai_addrlen) == 0 &&
           ::listen(socket.get(), SOMAXCONN) == 0;
  });
}

int port_of(const Descriptor& socket) {
  // Both families keep the port at the same offset.
  sockaddr_in6 address{};
  socklen_t size = sizeof address;
  ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

std::optional<Visitor> Doorway::admit() {
  for (std::size_t arrivals = 0; arrivals < max_ungreeted; ++arrivals) {
    Descriptor socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket) break;
    ungreeted_.emplace_back(std::move(socket));
  }
  for (auto channel = ungreeted_.begin(); channel != ungreeted_.end();) {
    const std::optional<std::string> line = channel->receive();
    if (!line && !channel->ended()) {
      ++channel;
      continue;
    }
    Visitor visitor{std::move(*channel), decode_line<Greeting>(line.value_or("")).value_or(Greeting{})};
    channel = ungreeted_.erase(channel);
    if (visitor.greeting.token == token_) return visitor;
  }
  while (ungreeted_.size() > max_ungreeted) ungreeted_.pop_front();
  return std::nullopt;
}

ControlCall::ControlCall(const Endpoint& endpoint, Greeting greeting) : greeting_(std::move(greeting)) {
  Descriptor connection = socket_for(endpoint, [](const Descriptor& socket, const addrinfo& address) {
    return ::connect(socket.get(), address.ai_addr, address.ai_addrlen) == 0 || errno == EINPROGRESS;
  });
  if (!connection) error_ = describe_errno(errno);
  channel_ = LineChannel(std::move(connection));
}

bool ControlCall::greet() {
  if (!wait_until_ready(channel_.descriptor(), POLLOUT, Deadline({}))) return false;
  // If the connection failed, sending tells why.
  if (!channel_.send(encode_line(*greeting_))) error_ = describe_errno(errno);
  greeting_.reset();
  return error_.empty();
}

std::optional<std::string> ControlCall::receive() {
  if (!error_.empty() || (greeting_ && !greet())) return std::nullopt;
  std::optional<std::string> line = channel_.receive();
  if (!line && channel_.ended()) error_ = "the other side closed the connection";
  return line;
}

std::string ControlCall::why_unanswered() const {
  if (!error_.empty()) return error_;
  return greeting_ ? "the connection timed out" : "it connected but got no answer";
}

}  // namespace presto
