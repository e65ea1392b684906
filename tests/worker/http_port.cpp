#include "tests/worker/http_port.hpp"

#include <sys/socket.h>

#include <atomic>
#include <stdexcept>
#include <thread>

#include "common/base/strings.hpp"
#include "common/system/line_channel.hpp"

namespace presto {
namespace {

constexpr std::string_view finished_request = "POST /finished HTTP/1.1\r";

std::atomic<int> finished_requests = 0;

void answer_requests(const Descriptor& listener) {
  for (;;) {
    LineChannel client{Descriptor(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC))};
    const Deadline deadline(std::chrono::seconds(30));
    std::optional<std::string> line = client.receive(deadline);
    if (line == finished_request) ++finished_requests;
    while (line && !trim(*line).empty()) line = client.receive(deadline);
    if (line) client.send("HTTP/1.1 200 OK\r\nContent-Length: 3\r\nConnection: close\r\n\r\n{}");
  }
}

Descriptor call(const PortAddress& peer) {
  const auto address = resolve(peer);
  Descriptor socket(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval patience{.tv_sec = 1};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
  if (::connect(socket.get(), address->ai_addr, address->ai_addrlen) != 0) socket.reset();
  return socket;
}

}  // namespace

std::shared_ptr<addrinfo> resolve(const PortAddress& place) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(place.address.c_str(), std::to_string(place.port).c_str(), &hints, &found) != 0) {
    throw std::runtime_error("'" + place.address + "' is no IP address");
  }
  return {found, ::freeaddrinfo};
}

void serve_http(const PortAddress& own) {
  const auto address = resolve(own);
  Descriptor listener(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int yes = 1;
  ::setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  if (::bind(listener.get(), address->ai_addr, address->ai_addrlen) != 0 ||
      ::listen(listener.get(), SOMAXCONN) != 0) {
    throw std::runtime_error("listening for HTTP: " + describe_errno(errno));
  }
  std::thread(answer_requests, std::move(listener)).detach();
}

int finished_peers() {
  return finished_requests;
}

bool is_listening(const PortAddress& peer) {
  return static_cast<bool>(call(peer));
}

bool tell_finished(const PortAddress& peer) {
  Descriptor socket = call(peer);
  return socket && LineChannel(std::move(socket)).send(std::string(finished_request) + "\n\r");
}

}  // namespace presto
