#include "common/probing/probe_process.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/probing/probe_messages.hpp"
#include "common/system/installation.hpp"
#include "common/system/local_socket.hpp"

namespace presto {
namespace {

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
    : environment_(environment), output_(memory_file("presto-probe-output")), patience_(patience) {
  std::erase_if(stuck_probes(), [](pid_t pid) { return ::waitpid(pid, nullptr, WNOHANG) != 0; });
  auto [ours, its] = socket_pair(SOCK_STREAM);
  channel_ = LineChannel(std::move(ours));
  ::fcntl(output_.get(), F_SETFL, O_APPEND);
  try {
    pid_ = spawn({.words = {program.path},
                  .environment = environment,
                  .descriptors = {its.get(), output_.get(), output_.get()},
                  .program = program.file.get(),
                  .group = SpawnRequest::Group::own,
                  .signal_at_our_end = SIGKILL});
  } catch (const std::system_error& fault) {
    write_all(its.get(), text(R"({{"version":{},"exec_errno":{}}})"
                              "\n",
                              probe_protocol_version, fault.code().value()));
  }
}

std::optional<int> ProbeProcess::end() noexcept {
  const pid_t pid = std::exchange(pid_, -1);
  if (pid < 0) return std::nullopt;
  ::kill(pid, SIGKILL);
  ::kill(-pid, SIGKILL);
  const std::optional<int> status = await_child(pid, Deadline(patience_));
  if (!status) stuck_probes().push_back(pid);
  return status;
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
