// For LD_PRELOAD: counts the calls by which UCX's tcp transport and the made-up EFAs put data on the wire.
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>

namespace {

std::atomic<std::int64_t> messages = 0;

ssize_t counted(long sent) {
  if (sent > 0) ++messages;
  return sent;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones
#pragma GCC visibility push(default)
extern "C" {

std::int64_t double_messages() {
  return messages;
}

ssize_t sendto(int socket, const void* bytes, size_t size, int flags, const sockaddr* to, socklen_t to_size) {
  return counted(::syscall(SYS_sendto, socket, bytes, size, flags, to, to_size));
}

ssize_t send(int socket, const void* bytes, size_t size, int flags) {
  return sendto(socket, bytes, size, flags, nullptr, 0);
}

ssize_t sendmsg(int socket, const msghdr* message, int flags) {
  return counted(::syscall(SYS_sendmsg, socket, message, flags));
}

ssize_t process_vm_readv(pid_t pid, const iovec* here, unsigned long pieces, const iovec* there,
                         unsigned long far_pieces, unsigned long flags) noexcept {
  return counted(::syscall(SYS_process_vm_readv, pid, here, pieces, there, far_pieces, flags));
}

ssize_t process_vm_writev(pid_t pid, const iovec* here, unsigned long pieces, const iovec* there,
                          unsigned long far_pieces, unsigned long flags) noexcept {
  return counted(::syscall(SYS_process_vm_writev, pid, here, pieces, there, far_pieces, flags));
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
