#include "common/system/descriptor.hpp"

#include <poll.h>
#include <unistd.h>

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <algorithm>
#include <cerrno>
#include <system_error>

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
    const int ready = ::poll(&watched, 1, std::min(deadline.milliseconds_left(), longest_sleep_milliseconds));
    if (ready > 0) return true;
    // poll() goes on counting while the process is stopped, and the deadline does not.
    if (ready == 0 ? deadline.passed() : errno != EINTR) return false;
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

Descriptor memory_file(const char* name, std::string_view bytes) {
  Descriptor file(::memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || !write_all(file.get(), bytes)) throw std::system_error(errno, std::generic_category(), name);
  return file;
}

std::string whole_content(int file) {
  struct stat status {};
  std::string bytes(::fstat(file, &status) == 0 ? static_cast<std::size_t>(status.st_size) : 0, '\0');
  bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(::pread(file, bytes.data(), bytes.size(), 0), 0)));
  return bytes;
}

void close_descriptors_from(int first) {
  if (::syscall(SYS_close_range, first, ~0U, 0) == 0) return;
  rlimit open_files{};
  ::getrlimit(RLIMIT_NOFILE, &open_files);
  const int end = static_cast<int>(std::min<rlim_t>(open_files.rlim_cur, rlim_t{1} << 17U));
  for (int number = first; number < end; ++number) ::close(number);
}

}  // namespace presto
