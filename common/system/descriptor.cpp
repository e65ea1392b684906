#include "common/system/descriptor.hpp"

#include <poll.h>
#include <unistd.h>

#include <cerrno>

namespace presto {

void Descriptor::reset(int number) noexcept {
  const int saved = errno;
  if (number_ >= 0) ::close(number_);
  number_ = number;
  errno = saved;
}

bool wait_until_ready(int descriptor, short events, const Deadline& deadline) {
  pollfd watched{.fd = descriptor, .events = events};
  for (;;) {
    const int ready = ::poll(&watched, 1, deadline.milliseconds_left());
    if (ready >= 0 || errno != EINTR) return ready > 0;
  }
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

}  // namespace presto
