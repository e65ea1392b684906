// presto-guard UID NAME: closes the TCP listeners of one step to all users but UID. slurmstepd starts it as
// root, with a socket for standard input, and it ends when slurmstepd has.
//
// It does two things. An nftables rule stamps the SYNs that UID sends from this node. And each listen() of
// the step's tasks waits, through seccomp, until its socket has a filter that drops SYNs without that stamp.
//
// So it is told no port and no address, and can shut only sockets that the step holds. Whatever dies, nothing
// opens: a filter lasts as long as its socket, and without this program listen() fails. The kernel removes
// the rule with this process.
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <nftables/libnftables.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <system_error>
#include <vector>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/ports.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/files.hpp"
#include "common/system/guarded_sockets.hpp"

namespace presto {
namespace {

constexpr int plugin_socket = STDIN_FILENO;

using Ruleset = std::unique_ptr<nft_ctx, decltype(&::nft_ctx_free)>;

// The table is owned by the returned context's socket: no `nft flush ruleset` removes it, and it ends with
// it.
Ruleset stamp_connections_of(uid_t user, const std::string& table) {
  Ruleset rules(::nft_ctx_new(NFT_CTX_DEFAULT), ::nft_ctx_free);
  if (!rules || ::nft_ctx_buffer_error(rules.get()) != 0) throw std::bad_alloc();
  const std::string script = text(
      "table inet {} {{ flags owner; chain stamp {{ type filter hook output priority 0; "
      "tcp flags & (syn | ack) == syn tcp dport >= {} meta skuid {} tcp ackseq set {}; }}; }}",
      table, lowest_port, user, stamp_of(user));
  if (::nft_run_cmd_from_buffer(rules.get(), script.c_str()) == 0) return rules;
  const std::string complaint = ::nft_ctx_get_error_buffer(rules.get());
  throw std::runtime_error("nftables says: " + complaint.substr(0, complaint.find('\n')));
}

// A thread's own id will not do for pidfd_open().
pid_t process_of(pid_t thread) {
  for (const std::string& line : split(read_attribute(text("/proc/{}/status", thread)), '\n')) {
    if (line.starts_with("Tgid:")) return static_cast<pid_t>(parse_integer(trim(line.substr(5))).value_or(0));
  }
  return 0;
}

// 0 if the call of listen() may go on, or else its errno.
int guard_socket_of(const seccomp_notif& call, int calls, uid_t user) {
  const pid_t caller = process_of(static_cast<pid_t>(call.pid));
  const Descriptor process(static_cast<int>(::syscall(SYS_pidfd_open, caller, 0)));
  // While the call still waits, its process id cannot have gone to another.
  if (!process || ::ioctl(calls, SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id) != 0) return errno;
  const Descriptor socket(static_cast<int>(::syscall(SYS_pidfd_getfd, process.get(), call.data.args[0], 0)));
  int protocol = 0;
  socklen_t size = sizeof protocol;
  if (!socket || ::getsockopt(socket.get(), SOL_SOCKET, SO_PROTOCOL, &protocol, &size) != 0) return errno;
  // MPTCP takes no filter, so it fails here rather than stay open.
  if (protocol != IPPROTO_TCP && protocol != IPPROTO_MPTCP) return 0;
  return admit_only(socket.get(), user) ? 0 : errno;
}

void answer_listen(int calls, uid_t user) {
  seccomp_notif call{};
  if (::ioctl(calls, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) return;
  seccomp_notif_resp answer{.id = call.id, .error = -guard_socket_of(call, calls, user)};
  if (answer.error == 0) answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  ::ioctl(calls, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

// Each task sends the descriptor of its calls while it is still root. Negative once slurmstepd is gone.
int receive_task() {
  char byte = 0;
  iovec content{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{
      .msg_iov = &content, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  int calls = -1;
  if (::recvmsg(plugin_socket, &message, 0) == 1 && CMSG_FIRSTHDR(&message) != nullptr)
    std::memcpy(&calls, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof calls);
  return calls;
}

void serve_tasks(uid_t user) {
  std::vector<pollfd> watched{{plugin_socket, POLLIN, 0}};
  while (::poll(watched.data(), watched.size(), -1) >= 0 || errno == EINTR) {
    for (std::size_t task = 1; task < watched.size(); ++task) {
      if ((watched[task].revents & POLLIN) != 0) {
        answer_listen(watched[task].fd, user);
      } else if (watched[task].revents != 0) {
        ::close(std::exchange(watched[task].fd, -1));
      }
    }
    if (watched[0].revents == 0) continue;
    watched.push_back({receive_task(), POLLIN, 0});
    if (watched.back().fd < 0) return;
  }
}

// Slurm's process trackers then take it for no part of the step, so the step's signals spare it.
void leave_slurmstepd() {
  const pid_t child = ::fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot fork");
  if (child > 0) ::_exit(0);
  ::setsid();
}

}  // namespace
}  // namespace presto

// Its one line of output is empty once the guard stands, and else says why it does not. libnftables prints
// such a line itself, and exits, where the kernel has no netfilter.
int main(int argc, char** argv) {
  try {
    presto::close_descriptors_from(STDERR_FILENO + 1);
    const auto id = argc == 3 ? presto::parse_integer(argv[1]) : std::nullopt;
    if (!id) throw std::runtime_error("presto-guard is not meant to be run by hand");
    const auto user = static_cast<uid_t>(*id);
    presto::leave_slurmstepd();
    const auto rules = presto::stamp_connections_of(user, presto::text("{}_{}", argv[2], ::getpid()));
    presto::write_all(STDOUT_FILENO, "\n");
    presto::serve_tasks(user);
    return 0;
  } catch (const std::exception& fault) {
    presto::write_all(STDOUT_FILENO, presto::text("{}\n", fault.what()));
    return 1;
  }
}
