#include <ifaddrs.h>
#include <net/if.h>
#include <unistd.h>

#include <memory>
#include <thread>

#include "common/base/environment.hpp"
#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/rail_name.hpp"
#include "common/system/counter_files.hpp"
#include "common/system/files.hpp"
#include "helperd/relay/relay_ends.hpp"

namespace presto {
namespace {

std::string reading_line(const std::string& start, const std::string& name, bool is_up,
                         const RailCounters& counters) {
  const auto digits = [](const std::optional<std::uint64_t>& bytes) {
    return bytes ? std::to_string(*bytes) : "-";
  };
  return text("{} {} {} {} {}\n", start, name, is_up ? "up" : "down", digits(counters.received_bytes),
              digits(counters.sent_bytes));
}

std::string interface_lines(const std::string& start) {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return "";
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  std::string lines;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_PACKET) continue;
    lines += reading_line(start, entry->ifa_name, (entry->ifa_flags & IFF_RUNNING) != 0,
                          read_interface_counters(entry->ifa_name));
  }
  return lines;
}

}  // namespace

void print_rail_readings(bool repeats) {
  const std::string node = value_of(parse_environment(environ), "SLURMD_NODENAME");
  for (;; std::this_thread::sleep_for(std::chrono::seconds(2))) {
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    const std::string start =
        text("rails {} {}", node, std::chrono::floor<std::chrono::milliseconds>(now).count());
    std::string lines = interface_lines(start);
    for (const std::string& device : list_folder(verbs_class_folder)) {
      for (const std::string& port : list_folder(RailName{device}.device_folder() + "/ports")) {
        const std::string rail = text("{}:{}", device, port);
        lines += reading_line(start, rail, is_rail_up(rail), read_rail_traffic(rail));
      }
    }
    if (!write_all(STDOUT_FILENO, text("{}{}\n", lines, start)) || !repeats) return;
  }
}

}  // namespace presto
