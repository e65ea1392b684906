#include "spank/record/enrolment.hpp"

#include <fcntl.h>
#include <poll.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/protocol/local_socket.hpp"
#include "common/record_files/record_files.hpp"
#include "common/system/files.hpp"
#include "common/system/messages_to_user.hpp"

namespace presto {
namespace {

// The C library flushes a terminal after each line. What UCX writes to a file or a pipe is lost when the
// worker is killed.
struct LogTerminal {
  Descriptor master;
  Descriptor slave;
  std::string path;
};

// Without grantpt() and ptsname(), which may take a lock that another thread of slurmstepd held at the fork.
LogTerminal open_log_terminal() {
  LogTerminal terminal{.master = Descriptor(::open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC))};
  int locked = 0;
  unsigned number = 0;
  termios modes{};
  const int master = terminal.master.get();
  if (master < 0 || ::ioctl(master, TIOCSPTLCK, &locked) != 0 || ::ioctl(master, TIOCGPTN, &number) != 0)
    return {};
  terminal.path = text("/dev/pts/{}", number);
  terminal.slave.reset(::open(terminal.path.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC));
  if (!terminal.slave || ::tcgetattr(terminal.slave.get(), &modes) != 0) return {};
  ::cfmakeraw(&modes);
  if (::tcsetattr(terminal.slave.get(), TCSANOW, &modes) != 0) return {};
  return terminal;
}

// Our variables would beat a line of ucx.conf.
std::string config_file_that_sets(std::string_view prefix, const Environment& environment) {
  for (const std::string& folder : {std::string("/etc/ucx"), value_of(environment, "HOME"),
                                    value_of(environment, "UCX_CONFIG_DIR"), std::string(".")}) {
    std::string path = folder + "/ucx.conf";
    for (const std::string& line : split(folder.empty() ? "" : read_attribute(path), '\n')) {
      if (trim(line).starts_with(prefix)) return path;
    }
  }
  return {};
}

// The level `info` alone is no obstacle: the recorder then passes every line on.
std::string users_log_setting(const Environment& environment) {
  for (const auto& [name, value] : environment) {
    const bool asks_for_info = name == "UCX_LOG_LEVEL" && ::strcasecmp(value.c_str(), "info") == 0;
    if (name.starts_with("UCX_LOG_") && !asks_for_info) return name + " is set";
  }
  const std::string file = config_file_that_sets("UCX_LOG_", environment);
  return file.empty() ? "" : file + " sets UCX_LOG_*";
}

// UCX_PROTO_INFO=used would add counts, but only at a clean exit, and UCX 1.13 does not start with it.
Environment log_variables(const std::string& path, const Environment& environment) {
  Environment variables{{"UCX_LOG_FILE", path}};
  if (!environment.contains("UCX_LOG_LEVEL")) variables["UCX_LOG_LEVEL"] = our_log_level;
  if (!environment.contains("UCX_PROTO_INFO") &&
      config_file_that_sets("UCX_PROTO_INFO", environment).empty()) {
    variables["UCX_PROTO_INFO"] = our_proto_info;
  }
  return variables;
}

}  // namespace

PRESTO_JSON_FIELDS(Enrolment, node, fabric, worker, slot, intent, process, not_heard_because)

bool tell_recorder(int channel, RecorderMessage kind, const std::string& content, int descriptor) {
  const Deadline deadline(std::chrono::seconds(1));
  while (send_with_descriptor(channel, static_cast<char>(kind) + content, descriptor) < 0) {
    if (errno != EAGAIN || deadline.passed() || !wait_until_ready(channel, POLLOUT, deadline)) return false;
  }
  return true;
}

Environment enrol_worker(int channel, const Request& request, const Worker& worker,
                         const std::string& run_folder, const Environment& environment) {
  Enrolment enrolment{.node = worker.node,
                      .fabric = worker.fabric,
                      .worker = worker.id,
                      .slot = worker.slot.index,
                      .intent = intent_of(worker),
                      .process = ::getpid(),
                      .not_heard_because = request.engine == Engine::java ? "a Java server has no UCX"
                                                                          : users_log_setting(environment)};
  const LogTerminal terminal = enrolment.not_heard_because.empty() ? open_log_terminal() : LogTerminal{};
  if (enrolment.not_heard_because.empty() && !terminal.master) {
    enrolment.not_heard_because = "no pseudo-terminal opens: " + describe_errno(errno);
  }

  const std::string path = text("{}/{}", run_folder, record_folder_name);
  ::mkdir(path.c_str(), 0777);
  const Descriptor folder(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  const auto pass = [&](RecorderMessage kind, int descriptor) {
    return descriptor < 0 || tell_recorder(channel, kind, std::to_string(enrolment.slot), descriptor);
  };
  if (pass(RecorderMessage::folder, folder.get()) && pass(RecorderMessage::output, STDOUT_FILENO) &&
      pass(RecorderMessage::terminal, terminal.slave.get()) &&
      pass(RecorderMessage::log, terminal.master.get()) &&
      tell_recorder(channel, RecorderMessage::worker, dump_json(enrolment))) {
    return terminal.master ? log_variables(terminal.path, environment) : Environment{};
  }
  print_findings({make_finding(Code::record_not_saved,
                               text("worker {} is not recorded, as its node's recorder does not answer: {}",
                                    worker.id, describe_errno(errno)),
                               "Try again. If it happens again, ask the admin to look at slurmd's log.")});
  return {};
}

}  // namespace presto
