#include "common/step/rail_usage.hpp"

#include <sys/wait.h>

#include <csignal>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/model/port_errors.hpp"

namespace presto {
namespace {

bool is_idle(const RailCounters& moved) {
  if (moved.received_bytes || moved.sent_bytes) {
    return moved.received_bytes.value_or(0) + moved.sent_bytes.value_or(0) < idle_below_bytes;
  }
  return (moved.received_packets || moved.sent_packets) &&
         moved.received_packets.value_or(0) + moved.sent_packets.value_or(0) < idle_below_packets;
}

// Reading files makes a node send too, but only acknowledgements.
bool sent_data(const RailCounters& moved) {
  constexpr std::uint64_t bytes_received_per_byte_acknowledging = 20;
  return moved.sent_bytes.value_or(0) >=
         idle_below_bytes + moved.received_bytes.value_or(0) / bytes_received_per_byte_acknowledging;
}

}  // namespace

PRESTO_JSON_FIELDS(RailUsage, node, fabric, rails, interfaces)

bool worker_failed(int wait_status, bool during_start_up) {
  // A shell or a JVM tells of a signal by its exit code.
  const int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status) - 128;
  const bool stopped = signal == SIGTERM || signal == SIGKILL || signal == SIGINT || signal == SIGHUP;
  return wait_status != 0 && (during_start_up || !stopped);
}

Findings find_unstable_rails(const RailUsage& moved) {
  Findings findings;
  for (const auto& [rail, rise] : moved.rails) {
    if (const auto unstable = judge_port_errors(rail, rise, Period::run)) findings += *unstable;
  }
  for (Finding& finding : findings) finding.nodes = {moved.node};
  return findings;
}

Findings find_idle_rails(const RailUsage& moved) {
  std::vector<std::string> idle;
  bool exchanged =
      std::ranges::any_of(moved.interfaces, [](const auto& one) { return sent_data(one.second); });
  for (const auto& [rail, counters] : moved.rails) {
    if (is_idle(counters)) idle.push_back(rail);
    exchanged |= !is_idle(counters) && (counters.received_bytes || counters.received_packets);
  }
  if (idle.empty() || !exchanged) return {};
  Finding finding = make_finding(
      Code::rail_idle, text("the workers moved next to nothing over {}", join(idle, ", ")),
      text("The node did move data another way. If that was the workers' exchange, timings are not those of "
           "{}: "
           "run with --presto-record to see each worker's transports.{}",
           title_of(moved.fabric),
           moved.fabric == Fabric::efa
               ? " EFA needs ucxx.error_handling=false and ucxx.blocking_polling=false in config.properties."
               : ""));
  finding.nodes = {moved.node};
  return {finding};
}

}  // namespace presto
