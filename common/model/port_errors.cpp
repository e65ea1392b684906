#include "common/model/port_errors.hpp"

#include <algorithm>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"

namespace presto {
namespace {

// A sound link loses a packet now and then, and EFA sends some again whenever a path is busy or a peer has
// ended. The limits are meant to lie far above that.
constexpr ErrorCounter known_error_counters[] = {
    {"counters", "link_downed", 2, 0, true},
    {"counters", "link_error_recovery", 5},
    {"counters", "symbol_error", 120},
    {"counters", "port_rcv_errors", 100},
    {"counters", "local_link_integrity_errors", 10},
    {"counters", "excessive_buffer_overrun_errors", 10},
    {"hw_counters", "retrans_pkts", 1000, 100},
    {"hw_counters", "retrans_timeout_events", 100, 1000},
    {"hw_counters", "rx_drops", 100, 1000},
    {"hw_counters", "unresponsive_remote_events", 100},
    {"hw_counters", "impaired_remote_conn_events", 100},
};

bool is_too_many(const ErrorCounter& counter, std::uint64_t count, const RailCounters& rise, Period period) {
  // One loss of the link can end a query. Ten are too many however long ago the last reading was.
  constexpr std::uint64_t many_link_losses = 10;
  if (counter.is_link_loss && (period != Period::lately || count >= many_link_losses)) return true;
  const double hours = std::max(static_cast<double>(rise.seconds) / 3600, 1.0);
  const std::uint64_t packets = std::max(rise.sent_packets.value_or(0), rise.received_packets.value_or(0));
  return static_cast<double>(count) >= static_cast<double>(counter.per_hour) * hours &&
         (counter.per_packets == 0 || count >= packets / counter.per_packets);
}

}  // namespace

std::span<const ErrorCounter> error_counters() {
  return known_error_counters;
}

std::optional<Finding> judge_port_errors(const std::string& rail, const RailCounters& rise, Period period) {
  std::vector<std::string> faults;
  for (const ErrorCounter& counter : known_error_counters) {
    const auto found = rise.errors.find(counter.name);
    if (found == rise.errors.end() || !is_too_many(counter, found->second, rise, period)) continue;
    faults.push_back(counter.is_link_loss ? "went down " + counted(found->second, "time")
                                          : text("counted {} {}", found->second, counter.name));
  }
  if (faults.empty()) return std::nullopt;
  const std::string when =
      period == Period::lately
          ? "in the last " + counted(static_cast<std::size_t>(rise.seconds / 60 + 1), "minute")
          : (period == Period::proof ? "during the proof" : "during the run");
  return make_finding(Code::port_unstable, text("rail {} {} {}", rail, join(faults, " and "), when),
                      "Its transfers may stall or fail. Have its cable and switch port checked, or on EC2 "
                      "replace the instance. Until then, leave the node out with --exclude.");
}

}  // namespace presto
