#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/files.hpp"
#include "helperd/inventory/discovery.hpp"
#include "helperd/inventory/portable_xml.hpp"
#include "helperd/inventory/recorded_devices.hpp"

namespace presto {
namespace {

constexpr std::chrono::seconds parse_time_limit{15};

[[noreturn]] void refuse_topology(const std::string& path, std::string_view fault) {
  throw Refusal(make_finding(Code::topology_invalid, text("topology file {} {}", path, fault),
                             "Record one on the machine with: lstopo --whole-io --of xml FILE"));
}

std::string read_topology_xml(const std::string& path) {
  const std::optional<std::string> content = read_file(path, max_topology_bytes);
  if (!content && errno == EFBIG)
    refuse_topology(path, text("is larger than {} MiB", max_topology_bytes >> 20U));
  if (!content && errno == EINVAL) refuse_topology(path, "is not a regular file");
  if (!content) refuse_topology(path, "cannot be read: " + describe_errno(errno));
  if (trim(*content).empty()) refuse_topology(path, "is empty");
  if (content->find("<topology") == std::string::npos) refuse_topology(path, "is not hwloc XML");
  if (content->find("</topology>") == std::string::npos) refuse_topology(path, "is cut short");
  return portable_xml(*content);
}

[[noreturn]] void parse_and_exit(const std::string& xml, int output) noexcept {
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  for (const int fatal : {SIGABRT, SIGSEGV}) std::signal(fatal, SIG_DFL);
  // hwloc prints banners about files that it goes on to read well.
  ::dup2(::open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
  std::optional<Topology> topology = Topology::from_xml(xml);
  ::_exit(topology && write_all(output, dump_json(inventory_of_recording(*topology))) ? 0 : 1);
}

// hwloc asserts, and can crash, on XML that is well formed but makes no sense as a machine.
std::optional<std::string> parse_in_child(const std::string& xml) {
  std::array<int, 2> ends{-1, -1};
  const pid_t child = ::pipe2(ends.data(), O_CLOEXEC) == 0 ? ::fork() : -1;
  const Descriptor input(ends[0]);
  Descriptor output(ends[1]);
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start the topology parser");
  if (child == 0) parse_and_exit(xml, output.get());
  output.reset();

  std::string json;
  std::array<char, 16384> buffer;
  const Deadline deadline(parse_time_limit);
  while (wait_until_ready(input.get(), POLLIN, deadline)) {
    const ssize_t got = ::read(input.get(), buffer.data(), buffer.size());
    if (got <= 0) break;
    json.append(buffer.data(), static_cast<std::size_t>(got));
  }
  if (deadline.passed()) ::kill(child, SIGKILL);
  int status = 0;
  ::waitpid(child, &status, 0);
  return status == 0 && !json.empty() ? std::optional(json) : std::nullopt;
}

}  // namespace

Inventory load_inventory(const std::string& path) {
  const std::optional<std::string> json = parse_in_child(read_topology_xml(path));
  if (!json)
    refuse_topology(path, text("is damaged, or of a format that hwloc {} does not read", HWLOC_VERSION));
  Inventory inventory = parse_json(*json).get<Inventory>();
  if (inventory.cores.empty()) refuse_topology(path, "lists no CPUs");
  return inventory;
}

}  // namespace presto
