#include "common/probing/probe_process.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <csignal>
#include <cstring>
#include <system_error>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/probing/probe_messages.hpp"
#include "common/system/installation.hpp"

namespace presto {
namespace {

constexpr int probe_program_descriptor = 3;

// All that the child needs, made beforehand: after a fork in a threaded process it may not allocate.
struct ProbeLaunch {
  pid_t parent = 0;
  int channel = -1;
  int output = -1;
  int program = -1;  // -1: run it by its path
  std::array<char*, 2> arguments{};
  char* const* variables = nullptr;
  std::string_view failure_head;
};

bool path_leads_to(const std::string& path, int descriptor) {
  struct stat by_path {};
  struct stat by_descriptor {};
  return ::stat(path.c_str(), &by_path) == 0 && ::fstat(descriptor, &by_descriptor) == 0 &&
         by_path.st_dev == by_descriptor.st_dev && by_path.st_ino == by_descriptor.st_ino;
}

[[noreturn]] void become_probe(const ProbeLaunch& launch) {
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != launch.parent) ::_exit(1);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::signal(SIGCHLD, SIG_DFL);

  // Any of ours may have one of the numbers that we are about to fill.
  const auto lifted = [](int number) { return ::fcntl(number, F_DUPFD, probe_program_descriptor + 1); };
  const int channel = lifted(launch.channel);
  const int output = lifted(launch.output);
  const int program = lifted(launch.program);
  ::dup2(channel, STDIN_FILENO);
  ::dup2(output, STDOUT_FILENO);
  ::dup2(output, STDERR_FILENO);
  if (launch.program >= 0) {
    ::dup2(program, probe_program_descriptor);
    close_descriptors_from(probe_program_descriptor + 1);
    ::fexecve(probe_program_descriptor, launch.arguments.data(), launch.variables);
  } else {
    close_descriptors_from(probe_program_descriptor);
    ::execve(launch.arguments[0], launch.arguments.data(), launch.variables);
  }

  std::array<char, 16> digits{};
  const char* end = std::to_chars(digits.begin(), digits.end(), errno).ptr;
  for (const std::string_view piece : {launch.failure_head, {digits.data(), end}, {"}\n"}}) {
    ::send(STDIN_FILENO, piece.data(), piece.size(), MSG_NOSIGNAL);
  }
  ::_exit(127);
}

// Probes that were stuck in a driver when killed. A daemon must reap them once they come out.
std::vector<pid_t>& stuck_probes() {
  static std::vector<pid_t> pids;
  return pids;
}

}  // namespace

ProbeProgram open_probe_program() {
  ProbeProgram program{.path = installed_probe_path()};
  program.file.reset(::open(program.path.c_str(), O_PATH | O_CLOEXEC));
  return program;
}

ProbeProcess::ProbeProcess(const ProbeProgram& program, const Environment& environment,
                           std::chrono::milliseconds patience)
    : environment_(environment),
      output_(::memfd_create("presto-probe-output", MFD_CLOEXEC)),
      patience_(patience) {
  std::erase_if(stuck_probes(), [](pid_t pid) { return ::waitpid(pid, nullptr, WNOHANG) != 0; });
  std::array<int, 2> ends{};
  if (!output_ || ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category());
  }
  channel_ = LineChannel(Descriptor(ends[0]));
  const Descriptor far_end(ends[1]);
  ::fcntl(output_.get(), F_SETFL, O_APPEND);

  std::vector<std::string> entries = environment_entries(environment);
  const std::vector<char*> variables = c_strings(entries);
  std::string path = program.path;
  const std::string failure_head = text(R"({{"version":{},"exec_errno":)", probe_protocol_version);
  const ProbeLaunch launch{.parent = ::getpid(),
                           .channel = far_end.get(),
                           .output = output_.get(),
                           .program = path_leads_to(path, program.file.get()) ? -1 : program.file.get(),
                           .arguments = {path.data(), nullptr},
                           .variables = variables.data(),
                           .failure_head = failure_head};
  pid_ = ::fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category());
  if (pid_ == 0) become_probe(launch);
}

std::optional<int> ProbeProcess::end() noexcept {
  const pid_t pid = std::exchange(pid_, -1);
  if (pid < 0) return std::nullopt;
  ::kill(pid, SIGKILL);
  ::kill(-pid, SIGKILL);
  const Deadline deadline(patience_);
  for (useconds_t pause = 50;; pause = std::min<useconds_t>(pause + pause / 2, 5000)) {
    int status = 0;
    const pid_t reaped = ::waitpid(pid, &status, WNOHANG);
    if (reaped != 0) return reaped == pid ? std::optional(status) : std::nullopt;
    if (deadline.passed()) break;
    ::usleep(pause);
  }
  stuck_probes().push_back(pid);
  return std::nullopt;
}

std::string ProbeProcess::last_words() const {
  std::array<char, 2048> tail{};
  const off_t size = ::lseek(output_.get(), 0, SEEK_END);
  const ssize_t got = ::pread(output_.get(), tail.data(), tail.size(),
                              std::max<off_t>(size - static_cast<off_t>(tail.size()), 0));
  const std::string_view printed = trim({tail.data(), static_cast<std::size_t>(std::max<ssize_t>(got, 0))});
  return without_log_prefix(printed.substr(printed.rfind('\n') + 1)).substr(0, 300);
}

Finding garbled_answer(const std::string& probe) {
  return make_finding(
      Code::probe_garbled, text("{} gave an answer that this release cannot read", probe),
      "Install the plugin, the daemon and the probe from one release, and restart presto-helperd.");
}

std::string describe_wait_status(int status) {
  if (!WIFSIGNALED(status)) return text("exited with status {}", WEXITSTATUS(status));
  return text("was killed by signal {} ({})", WTERMSIG(status), ::strsignal(WTERMSIG(status)));
}

std::string without_log_prefix(std::string_view line) {
  for (const std::string_view level : {" UCX  ERROR ", " UCX  WARN ", " UCX  FATAL "}) {
    if (const std::size_t at = line.find(level); at != std::string_view::npos) {
      return std::string(trim(line.substr(at + level.size())));
    }
  }
  // A failed assertion begins "[host:pid:0:tid] ".
  if (line.starts_with('[')) line.remove_prefix(line.find(']') + 1);
  return std::string(trim(line));
}

}  // namespace presto
