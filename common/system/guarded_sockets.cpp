#include "common/system/guarded_sockets.hpp"

#include <linux/filter.h>
#include <netinet/in.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "common/base/strings.hpp"
#include "common/system/tcp_sockets.hpp"

namespace presto {
namespace {

constexpr std::uint32_t tcp_stamp_offset = 8;
constexpr std::uint32_t tcp_flags_offset = 13;

}  // namespace

bool admit_only(int socket, uid_t user) {
  // A TCP socket's filter sees the packet from its TCP header on, in IPv4 and IPv6 alike.
  std::array<sock_filter, 6> steps{{
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, tcp_flags_offset),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, TH_SYN, 0, 2),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, tcp_stamp_offset),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, stamp_of(user), 0, 1), BPF_STMT(BPF_RET | BPF_K, ~0U),  // keep
      BPF_STMT(BPF_RET | BPF_K, 0),                                                               // drop
  }};
  const sock_fprog filter{steps.size(), steps.data()};
  return ::setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) == 0;
}

bool began_with_stamp(int connection, uid_t user) {
  std::array<unsigned char, 128> headers{};
  socklen_t size = headers.size();
  if (::getsockopt(connection, IPPROTO_TCP, TCP_SAVED_SYN, headers.data(), &size) != 0) return false;
  // Any user can put bytes of their choice into an IPv6 extension header.
  const bool is_v6 = headers[0] >> 4U == 6;
  if (is_v6 && headers[offsetof(ip6_hdr, ip6_nxt)] != IPPROTO_TCP) return false;
  const std::size_t tcp = is_v6 ? sizeof(ip6_hdr) : std::size_t{4} * (headers[0] & 0xfU);
  std::uint32_t stamp = 0;
  std::memcpy(&stamp, &headers.at(tcp + tcp_stamp_offset), sizeof stamp);
  return ntohl(stamp) == stamp_of(user);
}

void expect_guarded_listeners() {
  const Descriptor trial = listen_at({"127.0.0.1", 0});
  socklen_t filter_steps = 0;
  if (!trial || ::getsockopt(trial.get(), SOL_SOCKET, SO_GET_FILTER, nullptr, &filter_steps) != 0)
    throw Refusal(guard_unavailable("a trial listener fails: " + describe_errno(errno)));
  if (filter_steps == 0) throw Refusal(guard_unavailable("the plugin did not act on this node"));
}

Finding guard_unavailable(const std::string& why) {
  return make_finding(
      Code::guard_unavailable, "the ports cannot be guarded: " + why,
      "Tell the admin: the guard needs the plugin, nftables and Linux 5.12 on every node. To "
      "let anyone who reaches the ports use the servers, give presto-slots cluster --open, or "
      "leave out srun's --presto-guard.");
}

}  // namespace presto
