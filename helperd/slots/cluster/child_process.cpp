#include "helperd/slots/cluster/child_process.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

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

[[noreturn]] void refuse_child(const std::string& program, int fault) {
  throw Refusal(make_finding(Code::command_failed, text("cannot run {}: {}", program, describe_errno(fault)),
                             "Name a program that is on the PATH, or give its path. A script's first line "
                             "must name its interpreter and end without a carriage return."));
}

}  // namespace

pid_t start_child(std::vector<std::string> words, const ChildOptions& options) {
  const std::string program = words.at(0);
  SpawnRequest request{.words = std::move(words),
                       .environment = options.environment,
                       .group = options.group,
                       .signal_at_our_end = options.outlives_us ? 0 : SIGTERM,
                       .prints_to_stderr = options.prints_to_stderr};
  Descriptor log;
  if (!options.log.empty()) {
    log.reset(::open(options.log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
    if (!log) refuse_child(program, errno);
    // A pipe that a detached srun kept open would hang `uri=$(presto-slots cluster up)`.
    request.descriptors = {-1, log.get(), log.get()};
  }
  try {
    return spawn(std::move(request));
  } catch (const std::system_error& fault) {
    refuse_child(program, fault.code().value());
  }
}

std::optional<int> collect_child(pid_t child) {
  const std::optional<int> status = await_child(child, Deadline({}));
  if (!status) return std::nullopt;
  return exit_code_of(*status);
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
