#include "helperd/host/ports_free.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"
#include "common/model/ports.hpp"
#include "common/system/descriptor.hpp"

namespace presto {
namespace {

// 0, or the errno of the call that failed.
template <typename Address>
int try_wildcard_bind(int family, const Address& address) {
  const Descriptor trial(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!trial) return errno;
  const int yes = 1;
  const int no = 0;
  ::setsockopt(trial.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (family == AF_INET6) ::setsockopt(trial.get(), IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no);
  return ::bind(trial.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ? 0 : errno;
}

}  // namespace

bool port_is_free(int port) {
  const in_port_t number = htons(static_cast<in_port_t>(port));
  int failure = try_wildcard_bind(AF_INET6, sockaddr_in6{.sin6_family = AF_INET6, .sin6_port = number});
  if (failure != 0 && failure != EADDRINUSE) {
    failure = try_wildcard_bind(AF_INET, sockaddr_in{.sin_family = AF_INET, .sin_port = number});
  }
  if (failure == 0 || failure == EADDRINUSE) return failure == 0;
  throw Refusal(
      make_finding(Code::port_test_failed, "cannot test whether a port is free: " + describe_errno(failure),
                   "Let the process bind TCP sockets. For a service, see RestrictAddressFamilies and "
                   "SocketBindDeny in its unit."));
}

std::optional<int> bound_port_in(int block) {
  for (const int port : {block, block + ucx_port_offset}) {
    if (!port_is_free(port)) return port;
  }
  return std::nullopt;
}

int first_free_block(int first, int last, int stride) {
  for (int port = first; port + ucx_port_offset <= last; port += stride) {
    if (!bound_port_in(port)) return port;
  }
  throw Refusal(
      make_finding(Code::ports_exhausted, text("no block of ports from {} to {} is free", first, last),
                   "Widen the range in helperd.toml. For `presto-slots exec`, --port gives another base."));
}

}  // namespace presto
