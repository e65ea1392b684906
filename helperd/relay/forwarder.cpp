#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <thread>

#include "common/base/format.hpp"
#include "common/base/ip_address.hpp"
#include "common/base/strings.hpp"
#include "common/model/http_uri.hpp"
#include "common/system/guarded_sockets.hpp"
#include "common/system/tcp_sockets.hpp"
#include "helperd/relay/relay_ends.hpp"

namespace presto {
namespace {

using AddressGetter = int (*)(int, sockaddr*, socklen_t*);

Endpoint end_of(const Descriptor& socket, AddressGetter get) {
  sockaddr_in6 address{};  // both families keep the port at the same offset
  socklen_t size = sizeof address;
  std::array<char, NI_MAXHOST> host{};
  auto* any = reinterpret_cast<sockaddr*>(&address);
  if (get(socket.get(), any, &size) == 0)
    ::getnameinfo(any, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return {host.data(), ntohs(address.sin6_port)};
}

// Whether the connection's other end is a socket of this user's on this host.
bool is_own_local_socket(const Descriptor& caller) {
  const Endpoint theirs = end_of(caller, ::getpeername);
  const Endpoint ours = end_of(caller, ::getsockname);
  const std::optional<IpAddress> source = parse_ip_address(theirs.address);
  const std::optional<IpAddress> destination = parse_ip_address(ours.address);
  if (!source || !destination) return false;
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } question{{.nlmsg_len = sizeof question, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
             {.sdiag_family = static_cast<std::uint8_t>(source->is_v6 ? AF_INET6 : AF_INET),
              .sdiag_protocol = IPPROTO_TCP,
              .id = {.idiag_sport = htons(static_cast<in_port_t>(theirs.port)),
                     .idiag_dport = htons(static_cast<in_port_t>(ours.port)),
                     .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
  std::memcpy(question.body.id.idiag_src, source->bytes.data(), source->bytes.size());
  std::memcpy(question.body.id.idiag_dst, destination->bytes.data(), destination->bytes.size());
  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } answer{};
  const Descriptor kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  // Where no connection fits, the kernel gives a listener on that port. A closed socket has no owner.
  return ::send(kernel.get(), &question, sizeof question, 0) > 0 &&
         ::recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer &&
         answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY && answer.body.idiag_state != TCP_LISTEN &&
         answer.body.idiag_inode != 0 && answer.body.idiag_uid == ::getuid();
}

// A client that srun starts gets the same URI, and its node's guard vouches for it.
bool is_from_owner(const Descriptor& caller) {
  return is_own_local_socket(caller) || began_with_stamp(caller.get(), ::getuid());
}

// Empty, with errno set, unless the gate agrees.
Descriptor ask_gate(const Gate& gate, const std::string& request) {
  Descriptor socket = connect_to(gate.host, gate.port);
  if (!socket) return {};
  write_all(socket.get(), text("{} HTTP/1.1\r\n{}{}\r\n\r\n", request, gate_secret_header, gate.secret));
  if (read_head(socket).value_or("").starts_with("HTTP/1.1 200")) return socket;
  errno = ECONNREFUSED;
  return {};
}

}  // namespace

void run_forwarder(const Gate& gate, const std::string& target) {
  const Descriptor watch = ask_gate(gate, text("{} {}", watch_request, target));
  if (!watch) throw Refusal(gate_unreachable(gate, describe_errno(errno)));
  // This host's address on the nodes' network.
  const std::string address = end_of(watch, ::getsockname).address;
  const Descriptor listener = listen_at({address, 0});
  const int yes = 1;
  if (!listener || ::setsockopt(listener.get(), IPPROTO_TCP, TCP_SAVE_SYN, &yes, sizeof yes) != 0)
    throw std::system_error(errno, std::generic_category(), "the forwarder cannot listen");
  // Whoever started this reads the output to its end, which comes when the fork has put it aside.
  Descriptor output(::dup(STDOUT_FILENO));
  if (::daemon(0, 0) != 0)
    throw std::system_error(errno, std::generic_category(), "the forwarder cannot fork");
  write_all(output.get(), text("http://{} {}\n", authority_of(address, port_of(listener)), ::getpid()));
  output.reset();

  std::thread([&] {
    for (pollfd end{watch.get(), POLLIN, 0}; ::poll(&end, 1, -1) != 1;) {
    }
    ::_exit(0);
  }).detach();
  serve_connections(listener, is_from_owner, [&](const Descriptor& caller) {
    if (const Descriptor server = ask_gate(gate, "CONNECT " + target)) carry_between(caller, server);
  });
}

}  // namespace presto
