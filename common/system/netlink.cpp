#include "common/system/netlink.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

namespace presto {
namespace {

[[noreturn]] void throw_unanswered(int number) {
  throw std::system_error(number, std::generic_category(), "cannot ask the kernel about the network");
}

// The content of the message or attribute with which `rest` begins. `rest` moves on to the next.
std::string_view take_part(std::string_view& rest, std::size_t head_bytes, std::size_t whole_bytes) {
  const std::string_view part = rest.substr(head_bytes, std::max(whole_bytes, head_bytes) - head_bytes);
  rest.remove_prefix(std::min<std::size_t>(NLMSG_ALIGN(head_bytes + part.size()), rest.size()));
  return part;
}

// Nothing if the table changed under a dump.
std::optional<std::vector<std::string>> receive_answer(const Descriptor& socket, bool is_dump) {
  std::vector<std::string> messages;
  bool is_whole = true;
  std::array<char, 32768> bytes;  // the most that the kernel puts in one datagram
  for (;;) {
    // The kernel has answered by the time that send() returns, and each recv() has it queue the next part.
    const ssize_t got = ::recv(socket.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (got <= 0) throw_unanswered(errno);
    for (std::string_view rest(bytes.data(), static_cast<std::size_t>(got));
         rest.size() >= sizeof(nlmsghdr);) {
      const auto head = netlink_value<nlmsghdr>(rest);
      const std::string_view content = take_part(rest, sizeof head, head.nlmsg_len);
      if (head.nlmsg_type == NLMSG_ERROR && is_dump) throw_unanswered(-netlink_value<int>(content));
      is_whole = is_whole && (head.nlmsg_flags & NLM_F_DUMP_INTR) == 0;
      if (head.nlmsg_type >= NLMSG_MIN_TYPE) messages.emplace_back(content);
      if (!is_dump || head.nlmsg_type == NLMSG_DONE) return is_whole ? std::optional(messages) : std::nullopt;
    }
  }
}

}  // namespace

NetlinkAttributes::NetlinkAttributes(std::string_view bytes) {
  while (bytes.size() >= sizeof(nlattr)) {
    const auto head = netlink_value<nlattr>(bytes);
    payloads_[head.nla_type & NLA_TYPE_MASK] = take_part(bytes, sizeof head, head.nla_len);
  }
}

std::string NetlinkAttributes::string(int type) const {
  const std::string letters = bytes(type);
  return letters.substr(0, letters.find('\0'));
}

std::optional<IpAddress> NetlinkAttributes::address(int type, int family) const {
  if (!has(type) || (family != AF_INET && family != AF_INET6)) return std::nullopt;
  IpAddress found{.is_v6 = family == AF_INET6};
  const std::string& payload = payloads_.at(type);
  std::memcpy(found.bytes.data(), payload.data(), std::min(payload.size(), found.bytes.size()));
  return found;
}

Netlink::Netlink() : socket_(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE)) {
  if (!socket_) throw_unanswered(errno);
}

std::vector<std::string> Netlink::ask(std::uint16_t type, std::uint16_t flags,
                                      const std::string& request) const {
  constexpr int attempts = 5;
  const std::string message =
      bytes_of(nlmsghdr{.nlmsg_len = static_cast<std::uint32_t>(sizeof(nlmsghdr) + request.size()),
                        .nlmsg_type = type,
                        .nlmsg_flags = static_cast<std::uint16_t>(NLM_F_REQUEST | flags)}) +
      request;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    if (::send(socket_.get(), message.data(), message.size(), 0) < 0) throw_unanswered(errno);
    if (auto answer = receive_answer(socket_, flags == NLM_F_DUMP)) return std::move(*answer);
  }
  throw_unanswered(EINTR);
}

}  // namespace presto
