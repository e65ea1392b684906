#include "spank/node/worker_pmi.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string_view>
#include <system_error>

#include "common/system/descriptor.hpp"
#include "common/system/messages_to_user.hpp"

namespace presto {
namespace {

// The relay's descriptors. Its standard error is the task's, until the worker has greeted it.
constexpr int worker_side = 0;
constexpr int slurm_side = 1;

bool answer_greeting(std::string_view greeting) {
  const bool is_version_2 = greeting.starts_with("cmd=init pmi_version=2");
  if (!is_version_2) {
    print_findings({make_finding(
        Code::worker_pmi_unavailable,
        "the worker asks for PMI-1, as some MPI libraries do, and the launch has settled the step on PMI2",
        "Use an MPI that speaks PMI2. Or give --mpi=pmix, under which each node checks only itself.")});
  }
  ::close(STDERR_FILENO);
  return write_all(worker_side, is_version_2
                                    ? "cmd=response_to_init rc=0 pmi_version=2 pmi_subversion=0\n"
                                    : "cmd=response_to_init rc=1 pmi_version=2 pmi_subversion=0\n") &&
         is_version_2;
}

// It waits for as long as the worker keeps its end open.
[[noreturn]] void relay(int to_worker, int to_slurm) {
  ::prctl(PR_SET_NAME, "presto-pmi");
  ::dup2(to_worker, worker_side);
  ::dup2(to_slurm, slurm_side);
  close_descriptors_from(STDERR_FILENO + 1);
  std::array<pollfd, 2> sides{{{.fd = worker_side, .events = POLLIN}, {.fd = slurm_side, .events = POLLIN}}};
  std::array<char, 4096> bytes;
  for (bool greeted = false; ::poll(sides.data(), sides.size(), -1) >= 0 || errno == EINTR;) {
    for (const pollfd& side : sides) {
      const ssize_t got = ::recv(side.fd, bytes.data(), bytes.size(), MSG_DONTWAIT);
      if (got < 0 && errno == EAGAIN) continue;
      if (got <= 0) ::_exit(0);
      const std::string_view message(bytes.data(), static_cast<std::size_t>(got));
      const bool is_greeting = side.fd == worker_side && !std::exchange(greeted, true);
      if (!(is_greeting ? answer_greeting(message)
                        : write_all(side.fd == worker_side ? slurm_side : worker_side, message)))
        ::_exit(0);
    }
  }
  ::_exit(0);
}

}  // namespace

void drain_pmi_socket(int socket) {
  std::array<char, 4096> ignored;
  while (::recv(socket, ignored.data(), ignored.size(), MSG_DONTWAIT) > 0) {
  }
}

void relay_pmi_socket(int socket) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "socketpair");
  const Descriptor near_end(ends[0]);
  const Descriptor far_end(ends[1]);
  const pid_t child = ::fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child == 0) {
    // A grandchild, so that the worker finds no child that it did not start.
    if (::fork() == 0) relay(far_end.get(), socket);
    ::_exit(0);
  }
  ::waitpid(child, nullptr, 0);
  ::dup2(near_end.get(), socket);
}

}  // namespace presto
