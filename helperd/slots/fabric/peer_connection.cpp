#include "helperd/slots/fabric/peer_connection.hpp"

#include <netdb.h>
#include <poll.h>
#include <unistd.h>

#include <array>

#include "common/base/format.hpp"
#include "common/base/product.hpp"
#include "common/base/strings.hpp"
#include "common/system/tcp_sockets.hpp"
#include "helperd/command/command.hpp"

namespace presto {
namespace {

[[noreturn]] void refuse_meeting(const std::string& message) {
  throw Refusal(
      make_finding(Code::fabric_no_peer, message,
                   "Run `presto-slots fabric` on one host and `presto-slots fabric THAT-HOST` on the other, "
                   "with the same --port, which no firewall may block."));
}

// Tells the other host from a port scanner, another service and another release.
bool greets_alike(LineChannel& channel, const Deadline& deadline) {
  const std::string greeting = text("presto-slots fabric {}", product_version());
  return channel.send(greeting) && channel.receive(deadline.within(std::chrono::seconds(5))) == greeting;
}

}  // namespace

std::vector<std::string> addresses_of_host(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int failure = ::getaddrinfo(host.c_str(), nullptr, &hints, &found); failure != 0) {
    refuse_usage(text("cannot find the host '{}': {}", host, ::gai_strerror(failure)),
                 "Give its name or its address.");
  }
  std::vector<std::string> addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> digits{};
    ::getnameinfo(entry->ai_addr, entry->ai_addrlen, digits.data(), digits.size(), nullptr, 0,
                  NI_NUMERICHOST);
    addresses.emplace_back(digits.data());
  }
  ::freeaddrinfo(found);
  return addresses;
}

LineChannel await_other_host(int port, const Deadline& deadline) {
  const Descriptor listener = listen_on_every_address(port);
  if (!listener) refuse_meeting(text("cannot listen on port {}: {}", port, describe_errno(errno)));
  while (!deadline.passed() && wait_until_ready(listener.get(), POLLIN, deadline)) {
    LineChannel visitor{
        Descriptor(::accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC))};
    if (greets_alike(visitor, deadline)) return visitor;
  }
  refuse_meeting(text("no other host called on port {} within {:g} s", port, deadline.allowed_seconds()));
}

LineChannel call_other_host(const std::vector<std::string>& addresses, int port, const Deadline& deadline) {
  std::string reason;
  for (std::size_t attempt = 0; !deadline.passed(); ++attempt, ::usleep(100000)) {
    Descriptor socket = start_connecting({addresses[attempt % addresses.size()], port});
    const int failure = socket ? await_connection(socket, deadline.within(std::chrono::seconds(5))) : errno;
    LineChannel host(std::move(socket));
    if (failure == 0 && greets_alike(host, deadline)) return host;
    reason = failure != 0 ? describe_errno(failure) : "it is not `presto-slots fabric` of this release";
  }
  refuse_meeting(text("cannot reach {} on port {} within {:g} s: {}", addresses.front(), port,
                      deadline.allowed_seconds(), reason));
}

std::string swap_lines(LineChannel& other, const std::string& ours, const Deadline& deadline) {
  if (std::optional<std::string> theirs = other.send(ours, deadline) ? other.receive(deadline) : std::nullopt)
    return std::move(*theirs);
  throw Refusal(make_finding(Code::fabric_peer_failed, "the other host dropped out of the proof",
                             "Mend what it tells first."));
}

}  // namespace presto
