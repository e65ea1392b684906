#include "helperd/slots/cluster/child_process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/files.hpp"
#include "helperd/client/step_liveness.hpp"

namespace presto {
namespace {

sigset_t stop_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGXCPU})
    ::sigaddset(&signals, number);
  struct sigaction hang_up {};
  ::sigaction(SIGHUP, nullptr, &hang_up);
  const bool is_under_nohup = hang_up.sa_handler == SIG_IGN;
  if (!is_under_nohup) ::sigaddset(&signals, SIGHUP);
  return signals;
}

// A pipe that a detached srun kept open would hang `uri=$(presto-slots cluster up)`.
bool keep_only_log(const char* log, const std::vector<int>& inherited) {
  for (const int number : inherited) ::fcntl(number, F_SETFD, FD_CLOEXEC);
  const int input = ::open("/dev/null", O_RDONLY | O_CLOEXEC);
  const int output = ::open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  return ::dup2(input, STDIN_FILENO) >= 0 && ::dup2(output, STDOUT_FILENO) >= 0 &&
         ::dup2(output, STDERR_FILENO) >= 0;
}

std::vector<int> descriptors_above_stderr() {
  std::vector<int> numbers;
  for (const std::string& name : list_folder("/proc/self/fd")) {
    if (parse_integer(name) > STDERR_FILENO) numbers.push_back(static_cast<int>(*parse_integer(name)));
  }
  return numbers;
}

[[noreturn]] void refuse_child(const std::string& program, int fault) {
  throw Refusal(make_finding(Code::command_failed, text("cannot run {}: {}", program, describe_errno(fault)),
                             "Name a program that is on the PATH, or give its path. A script's first line "
                             "must name its interpreter and end without a carriage return."));
}

}  // namespace

pid_t start_child(std::vector<std::string> words, const ChildOptions& options) {
  std::vector<std::string> entries = environment_entries(options.environment);
  const std::vector<char*> arguments = c_strings(words);
  const std::vector<char*> variables = c_strings(entries);
  const std::vector<int> inherited = descriptors_above_stderr();
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) refuse_child(words[0], errno);
  const Descriptor fault_reader(ends[0]);
  Descriptor fault_writer(ends[1]);

  const pid_t child = ::fork();
  if (child == 0) {
    if (options.group == ChildOptions::Group::own) ::setpgid(0, 0);
    if (options.group == ChildOptions::Group::own_session) ::setsid();
    if (!options.outlives_us) ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (options.prints_to_stderr) ::dup2(STDERR_FILENO, STDOUT_FILENO);
    sigset_t none;
    ::sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    if (options.log.empty() || keep_only_log(options.log.c_str(), inherited))
      ::execvpe(arguments[0], arguments.data(), variables.data());
    const auto fault = static_cast<char>(errno);
    write_all(fault_writer.get(), {&fault, 1});
    ::_exit(1);
  }
  if (child < 0) refuse_child(words[0], errno);
  fault_writer.reset();
  unsigned char fault = 0;
  if (::read(fault_reader.get(), &fault, 1) != 1) return child;
  ::waitpid(child, nullptr, 0);
  refuse_child(words[0], fault);
}

std::optional<int> collect_child(pid_t child) {
  int status = 0;
  const pid_t ended = ::waitpid(child, &status, WNOHANG);
  if (ended < 0)
    throw std::system_error(errno, std::generic_category(), "cannot learn how the client has ended");
  if (ended == 0) return std::nullopt;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::vector<pid_t> with_descendants(pid_t process) {
  std::multimap<pid_t, pid_t> children;
  for (const std::string& name : list_folder("/proc")) {
    if (const auto id = parse_integer(name)) children.emplace(parent_of(static_cast<pid_t>(*id)), *id);
  }
  std::vector<pid_t> family{process};
  for (std::size_t next = 0; next < family.size(); ++next) {
    for (auto [child, end] = children.equal_range(family[next]); child != end; ++child)
      family.push_back(child->second);
  }
  return family;
}

void hold_stop_signals() {
  sigset_t held = stop_signals();
  // A reader of our output that has left must not keep the servers from being stopped.
  ::sigaddset(&held, SIGPIPE);
  ::sigprocmask(SIG_BLOCK, &held, nullptr);
  // Where it is ignored, children leave no status.
  std::signal(SIGCHLD, SIG_DFL);
}

int take_stop_signal() {
  const sigset_t signals = stop_signals();
  const timespec no_wait{};
  return std::max(::sigtimedwait(&signals, nullptr, &no_wait), 0);
}

}  // namespace presto
