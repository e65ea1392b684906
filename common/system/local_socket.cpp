#include "common/system/local_socket.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "common/base/format.hpp"
#include "common/model/finding.hpp"

namespace presto {
namespace {

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(sizeof(int))> bytes{};
};

}  // namespace

std::string reserve_socket_path(const std::string& socket_path) {
  return socket_path + ".root";
}

sockaddr_un socket_address(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof address.sun_path) {
    throw Refusal(make_finding(Code::socket_invalid, text("'{}' cannot be the path of a socket", path),
                               text("Give a path of 1 to {} bytes.", sizeof address.sun_path - 1)));
  }
  path.copy(address.sun_path, path.size());
  return address;
}

// A Unix socket cannot be polled for the end of connect(), but a blocking one heeds the send timeout.
Descriptor connect_locally(const std::string& path, const Deadline& deadline) {
  const sockaddr_un address = socket_address(path);
  for (;;) {
    const int left = deadline.milliseconds_left();
    Descriptor link(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | (left == 0 ? SOCK_NONBLOCK : 0), 0));
    const timeval timeout{.tv_sec = left / 1000, .tv_usec = left % 1000 * 1000L};
    if (!link || ::setsockopt(link.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) != 0) return {};
    if (::connect(link.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return link;
    if (errno != EINTR) return {};
  }
}

std::pair<Descriptor, Descriptor> socket_pair(int type) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot make a socket");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

ssize_t send_with_descriptor(int socket, std::string_view bytes, int descriptor) {
  iovec data{.iov_base = const_cast<char*>(bytes.data()), .iov_len = bytes.size()};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  ControlBuffer control;
  if (descriptor >= 0) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = control.bytes.size();
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(sizeof descriptor);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
  }
  return ::sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

ssize_t receive_with_descriptor(int socket, std::string& append_to, Descriptor& descriptor) {
  std::array<char, 16384> buffer;
  iovec data{.iov_base = buffer.data(), .iov_len = buffer.size()};
  ControlBuffer control;
  // CMSG_LEN leaves room for exactly one descriptor; the kernel closes any more.
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.bytes.data(),
                 .msg_controllen = CMSG_LEN(sizeof(int))};
  const ssize_t got = ::recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (got <= 0) return got;
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header != nullptr && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == CMSG_LEN(sizeof(int))) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(header), sizeof number);
    descriptor.reset(number);
  }
  append_to.append(buffer.data(), static_cast<std::size_t>(got));
  return got;
}

}  // namespace presto
