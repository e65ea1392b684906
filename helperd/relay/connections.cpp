#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <memory>
#include <system_error>
#include <thread>
#include <vector>

#include "common/system/tcp_sockets.hpp"
#include "helperd/relay/relay_ends.hpp"

namespace presto {
namespace {

constexpr std::size_t max_head_bytes = 4096;
constexpr std::size_t carry_bytes = 65536;

// Bytes on their way from one socket to the other.
struct Direction {
  int from = -1;
  int to = -1;
  std::vector<char> buffer = std::vector<char>(carry_bytes);
  std::string_view unsent;
  bool has_ended = false;

  pollfd awaited() const {
    if (has_ended) return {-1, 0, 0};
    return unsent.empty() ? pollfd{from, POLLIN, 0} : pollfd{to, POLLOUT, 0};
  }

  // False if the connection has failed.
  bool advance() {
    if (unsent.empty()) {
      const ssize_t got = ::recv(from, buffer.data(), buffer.size(), 0);
      if (got < 0) return errno == EAGAIN;
      unsent = {buffer.data(), static_cast<std::size_t>(got)};
      has_ended = got == 0;
      if (has_ended) return ::shutdown(to, SHUT_WR) == 0;
    }
    const ssize_t sent = ::send(to, unsent.data(), unsent.size(), MSG_NOSIGNAL);
    if (sent >= 0) unsent.remove_prefix(static_cast<std::size_t>(sent));
    return sent >= 0 || errno == EAGAIN;
  }
};

// Keep-alive ends the connections of a host that has vanished.
void tune_for_relay(const Descriptor& socket) {
  const int yes = 1;
  const int idle_seconds = 60;
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  ::setsockopt(socket.get(), SOL_SOCKET, SO_KEEPALIVE, &yes, sizeof yes);
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, sizeof idle_seconds);
}

}  // namespace

Descriptor connect_to(const std::string& host, int port) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (::getaddrinfo(host.c_str(), nullptr, &hints, &first) != 0) first = nullptr;
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> found(first, ::freeaddrinfo);
  int fault = EHOSTUNREACH;
  for (const addrinfo* next = first; next != nullptr; next = next->ai_next) {
    std::array<char, NI_MAXHOST> address{};
    ::getnameinfo(next->ai_addr, next->ai_addrlen, address.data(), address.size(), nullptr, 0,
                  NI_NUMERICHOST);
    Descriptor socket = start_connecting({address.data(), port});
    fault = socket ? await_connection(socket, Deadline(relay_patience)) : errno;
    if (fault != 0) continue;
    tune_for_relay(socket);
    return socket;
  }
  errno = fault;
  return {};
}

std::optional<std::string> read_head(const Descriptor& socket) {
  std::string head;
  for (const Deadline deadline(relay_patience); !head.ends_with("\r\n\r\n");) {
    char byte = 0;
    if (head.size() == max_head_bytes || !wait_until_ready(socket.get(), POLLIN, deadline) ||
        ::recv(socket.get(), &byte, 1, 0) != 1)
      return std::nullopt;
    head += byte;
  }
  return head;
}

void carry_between(const Descriptor& one, const Descriptor& other) {
  Direction there{one.get(), other.get()};
  Direction back{other.get(), one.get()};
  while (!there.has_ended || !back.has_ended) {
    std::array<pollfd, 2> ready{there.awaited(), back.awaited()};
    ::poll(ready.data(), ready.size(), -1);
    if ((ready[0].revents == 0 || there.advance()) && (ready[1].revents == 0 || back.advance())) continue;
    // A clean end would let a client take half an answer for the whole.
    if (errno != ENOTCONN) {
      reset_on_close(one.get());
      reset_on_close(other.get());
    }
    return;
  }
}

void serve_connections(const Descriptor& listener, const std::function<bool(const Descriptor&)>& admits,
                       const std::function<void(const Descriptor&)>& serve) {
  for (pollfd ready{listener.get(), POLLIN, 0};; ::poll(&ready, 1, -1)) {
    Descriptor caller(::accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!caller && errno != EAGAIN) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    if (!caller || !admits(caller)) continue;
    tune_for_relay(caller);
    try {
      std::thread(serve, std::move(caller)).detach();
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the caller is hung up on
    }
  }
}

}  // namespace presto
