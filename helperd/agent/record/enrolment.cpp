#include "helperd/agent/record/enrolment.hpp"

#include <fcntl.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <filesystem>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/run_folder/run_folder.hpp"
#include "common/system/files.hpp"
#include "common/system/local_socket.hpp"
#include "common/system/random.hpp"
#include "helperd/agent/roles.hpp"

namespace presto {
namespace {

bool hand_to_slurmstepd(int slot, const Descriptor& log) {
  return send_with_descriptor(descriptor_of(AgentDescriptor::terminals), std::to_string(slot), log.get()) > 0;
}

// The C library flushes a terminal after each line. Of what UCX writes to a file or a pipe, the last 4 KB are
// lost when the worker is killed. Gives the terminal's path, or nothing.
std::string open_log_terminal(int slot) {
  const Descriptor master(::open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
  int locked = 0;
  unsigned number = 0;
  termios modes{};
  if (!master || ::ioctl(master.get(), TIOCSPTLCK, &locked) != 0 ||
      ::ioctl(master.get(), TIOCGPTN, &number) != 0 || ::tcgetattr(master.get(), &modes) != 0)
    return {};
  ::cfmakeraw(&modes);
  const std::string path = text("/dev/pts/{}", number);
  const bool is_open = ::tcsetattr(master.get(), TCSANOW, &modes) == 0 && ::access(path.c_str(), W_OK) == 0;
  return is_open && hand_to_slurmstepd(slot, master) ? path : "";
}

// From 1.18 UCX puts its user id for %i in the name of its log. Older ones may put any bytes there.
bool names_log_by_user(const RecordedTask& task, Fabric fabric) {
  const std::vector<std::string> numbers = split(task.ucx_version, '.');
  if (numbers.size() < 2) return fabric == Fabric::efa;  // which no older one can use
  return std::pair(parse_integer(numbers[0]).value_or(0), parse_integer(numbers[1]).value_or(0)) >=
         std::pair<std::int64_t, std::int64_t>(1, 18);
}

// UCX aborts if it cannot open its log, and a wrapper may hide the terminal. So it gets the name of a FIFO in
// /dev/shm, or makes a file of that name in a /dev/shm of the wrapper's. With `by_user` the name leads to a
// terminal instead, except for the root of a user namespace. Gives that name, or nothing with errno set.
std::string make_log(int slot, const std::string& links, bool by_user) {
  const std::string stem = text("{}{}-", links, slot);
  std::string fifo = stem + "fifo";
  if (::mkfifo(fifo.c_str(), 0600) != 0) return {};
  const Descriptor reader(::open(fifo.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  if (!reader || !hand_to_slurmstepd(slot, reader)) return {};
  const std::string terminal = by_user ? open_log_terminal(slot) : "";
  const auto lead = [&](uid_t user, const std::string& to) {
    return ::symlink(to.c_str(), (stem + std::to_string(user)).c_str()) == 0;
  };
  if (!terminal.empty() && lead(::getuid(), terminal) && (::getuid() == 0 || lead(0, fifo)))
    return stem + "%i";
  return fifo;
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

PRESTO_JSON_FIELDS(Enrolment, node, fabric, worker, slot, intent, gpu, process, not_heard_because)

std::string begin_enrolment(int run_folder) {
  ::mkdirat(run_folder, record_folder_name, 0777);  // here, where the umask is the user's
  send_with_descriptor(descriptor_of(AgentDescriptor::recorder), pack({packet::folder}), run_folder);
  const std::filesystem::path links = text("{}{:016x}-", our_log_files, random_bits());
  const Descriptor folder(::open(links.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  send_with_descriptor(descriptor_of(AgentDescriptor::notes), pack({note::links, links.filename()}),
                       folder.get());
  return links;
}

Environment enrol_worker(const Request& request, const Worker& worker, const RecordedTask& task,
                         const std::string& links) {
  Enrolment enrolment{.node = worker.node,
                      .fabric = worker.fabric,
                      .worker = worker.id,
                      .slot = worker.slot.index,
                      .intent = intent_of(worker),
                      .gpu = worker.slot.gpu ? worker.slot.gpu->pci : "",
                      .process = task.process,
                      .not_heard_because = request.engine == Engine::java
                                               ? "a Java server has no UCX"
                                               : users_log_setting(task.environment)};
  const std::string log = enrolment.not_heard_because.empty()
                              ? make_log(enrolment.slot, links, names_log_by_user(task, worker.fabric))
                              : "";
  if (enrolment.not_heard_because.empty() && log.empty())
    enrolment.not_heard_because = "its log cannot be made in /dev/shm: " + describe_errno(errno);
  send_with_descriptor(descriptor_of(AgentDescriptor::recorder),
                       pack({packet::worker, std::to_string(enrolment.slot), dump_json(enrolment)}),
                       task.output);
  return log.empty() ? Environment{} : log_variables(log, task.environment);
}

void remove_log_links(int folder, const std::string& links) {
  for (const std::string& name : list_folder(text("/proc/self/fd/{}", folder))) {
    if (name.starts_with(links)) ::unlinkat(folder, name.c_str(), 0);
  }
}

Descriptor open_record_folder(int run_folder) {
  return Descriptor(::openat(run_folder, record_folder_name, O_PATH | O_DIRECTORY | O_CLOEXEC));
}

}  // namespace presto
