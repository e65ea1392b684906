#include "helperd/start/leftover_processes.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <set>
#include <system_error>
#include <thread>

#include "common/base/deadline.hpp"
#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/files.hpp"

namespace presto {
namespace {

// Slurm gives a task epilog 5 s.
constexpr std::chrono::seconds leftover_time{3};
constexpr std::chrono::milliseconds leftover_tick{50};
constexpr std::size_t max_environment_bytes = std::size_t{8} << 20U;

// A process that is already exiting has no environment any more.
bool began_with(const std::string& pid, const std::vector<std::string>& entries) {
  const std::string all = '\0' + read_file(text("/proc/{}/environ", pid), max_environment_bytes).value_or("");
  return std::ranges::all_of(
      entries, [&](const std::string& entry) { return all.find('\0' + entry + '\0') != std::string::npos; });
}

std::vector<std::string> find_processes(const std::vector<std::string>& entries) {
  std::vector<std::string> pids = list_folder("/proc");
  std::erase_if(pids,
                [&](const std::string& name) { return !parse_integer(name) || !began_with(name, entries); });
  return pids;
}

}  // namespace

std::vector<std::string> end_leftover_processes(const std::vector<std::string>& entries) {
  std::vector<std::string> pids = find_processes(entries);
  for (const Deadline deadline(leftover_time); !pids.empty() && !deadline.passed();
       pids = find_processes(entries))
    std::this_thread::sleep_for(leftover_tick);
  std::set<std::string> names;
  for (const std::string& pid : pids) {
    const std::string name = read_attribute(text("/proc/{}/comm", pid));
    if (::kill(std::stoi(pid), SIGKILL) == 0) names.insert(name);
  }
  return {names.begin(), names.end()};
}

void pass_on_stop_signal() {
  constexpr const char* mark = "PRESTO_SERVER_PROCESS";
  const pid_t server = ::getpid();
  ::setenv(mark, std::to_string(server).c_str(), 1);
  sigset_t stop;
  ::sigemptyset(&stop);
  ::sigaddset(&stop, SIGWINCH);
  ::sigprocmask(SIG_BLOCK, &stop, nullptr);
  const pid_t child = ::fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child > 0) {
    ::sigprocmask(SIG_UNBLOCK, &stop, nullptr);
    return;
  }
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  int number = 0;
  if (::getppid() != server || ::sigwait(&stop, &number) != 0) ::_exit(0);
  // The server comes last, since its end is this process's too.
  for (const std::string& pid : find_processes({text("{}={}", mark, server)})) {
    if (std::stoi(pid) != server) ::kill(std::stoi(pid), SIGTERM);
  }
  ::kill(server, SIGTERM);
  ::_exit(0);
}

}  // namespace presto
