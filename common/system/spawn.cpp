#include "common/system/spawn.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <system_error>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/descriptor.hpp"

namespace presto {
namespace {

bool path_leads_to(const std::string& path, int descriptor) {
  struct stat by_path {};
  struct stat by_descriptor {};
  return ::stat(path.c_str(), &by_path) == 0 && ::fstat(descriptor, &by_descriptor) == 0 &&
         by_path.st_dev == by_descriptor.st_dev && by_path.st_ino == by_descriptor.st_ino;
}

// Gives `wanted[n]` the number n, and closes the rest but `fault`, which gets the next.
void renumber(std::vector<int>& wanted, int& fault) {
  const auto count = static_cast<int>(wanted.size());
  // Any of them may have one of the numbers that are about to be filled.
  fault = ::fcntl(fault, F_DUPFD_CLOEXEC, count + 1);
  for (int& number : wanted)
    number = ::fcntl(number >= 0 ? number : ::open("/dev/null", O_RDWR), F_DUPFD, count + 1);
  for (int number = 0; number < count; ++number) {
    if (::dup2(wanted[number], number) < 0) ::close(number);
  }
  fault = ::dup3(fault, count, O_CLOEXEC);
  close_descriptors_from(count + 1);
}

// After a fork in a threaded process nothing may allocate.
[[noreturn]] void become_program(SpawnRequest& request, pid_t parent, char* const* arguments,
                                 char* const* variables, int fault) {
  if (request.group == SpawnRequest::Group::own) ::setpgid(0, 0);
  if (request.group == SpawnRequest::Group::own_session) ::setsid();
  ::prctl(PR_SET_PDEATHSIG, request.signal_at_our_end);
  if (request.signal_at_our_end != 0 && ::getppid() != parent) ::_exit(1);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::signal(SIGCHLD, SIG_DFL);
  if (!request.descriptors.empty()) renumber(request.descriptors, fault);
  if (request.prints_to_stderr) ::dup2(STDERR_FILENO, STDOUT_FILENO);
  if (request.program >= 0) {
    ::fexecve(static_cast<int>(request.descriptors.size()) - 1, arguments, variables);
  } else {
    ::execvpe(arguments[0], arguments, variables);
  }
  const auto number = static_cast<char>(errno);
  write_all(fault, {&number, 1});
  ::_exit(127);
}

}  // namespace

pid_t spawn(SpawnRequest request) {
  // By its path a program has its own name in ps.
  if (request.program >= 0 && path_leads_to(request.words.at(0), request.program)) request.program = -1;
  if (request.program >= 0) request.descriptors.push_back(request.program);
  std::vector<std::string> entries = environment_entries(request.environment);
  const std::vector<char*> arguments = c_strings(request.words);
  const std::vector<char*> variables = c_strings(entries);
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
  const Descriptor fault_reader(ends[0]);
  Descriptor fault_writer(ends[1]);
  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) throw std::system_error(errno, std::generic_category());
  if (child == 0) become_program(request, parent, arguments.data(), variables.data(), fault_writer.get());
  fault_writer.reset();
  // An exec that hangs in a file system is left to the caller's own deadline.
  unsigned char fault = 0;
  const Deadline deadline(std::chrono::seconds(1));
  if (!wait_until_ready(fault_reader.get(), POLLIN, deadline) || ::read(fault_reader.get(), &fault, 1) != 1)
    return child;
  await_child(child, deadline);
  throw std::system_error(fault, std::generic_category());
}

std::optional<int> await_child(pid_t child, const Deadline& deadline) {
  for (useconds_t pause = 50;; pause = std::min<useconds_t>(pause + pause / 4, 20000)) {
    int status = 0;
    const pid_t collected = ::waitpid(child, &status, WNOHANG);
    if (collected != 0) return collected == child ? status : W_EXITCODE(255, 0);
    if (deadline.passed()) return std::nullopt;
    ::usleep(pause);
  }
}

int exit_code_of(int status) {
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::string describe_wait_status(int status) {
  if (!WIFSIGNALED(status)) return text("exited with status {}", WEXITSTATUS(status));
  return text("was killed by signal {} ({})", WTERMSIG(status), ::strsignal(WTERMSIG(status)));
}

}  // namespace presto
