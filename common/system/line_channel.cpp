#include "common/system/line_channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

namespace presto {

bool LineChannel::send(std::string line, const Deadline& deadline) {
  line += '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0) {
      rest.remove_prefix(static_cast<std::size_t>(sent));
    } else if (errno != EAGAIN && errno != EINTR) {
      return false;
    } else if (!wait_until_ready(socket_.get(), POLLOUT, deadline)) {
      errno = ETIMEDOUT;
      return false;
    }
  }
  return true;
}

std::optional<std::string> LineChannel::receive() {
  std::array<char, 16384> buffer;
  for (;;) {
    if (const std::size_t end = pending_.find('\n'); end != std::string::npos) {
      std::string line = pending_.substr(0, end);
      pending_.erase(0, end + 1);
      return line;
    }
    if (pending_.size() > max_line_bytes) ended_ = true;
    if (ended_) return std::nullopt;
    const ssize_t got = ::recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (got > 0) {
      pending_.append(buffer.data(), static_cast<std::size_t>(got));
    } else if (got < 0 && errno == EAGAIN) {
      return std::nullopt;
    } else if (got == 0 || errno != EINTR) {
      ended_ = true;
    }
  }
}

std::optional<std::string> LineChannel::receive(const Deadline& deadline) {
  for (;;) {
    if (auto line = receive()) return line;
    if (ended_ || deadline.passed() || !wait_until_ready(socket_.get(), POLLIN, deadline))
      return std::nullopt;
  }
}

}  // namespace presto
