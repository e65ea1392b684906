#include "common/step/rail_usage.hpp"

#include <sys/wait.h>

#include <csignal>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"

namespace presto {
namespace {

bool is_idle(const RailCounters& moved) {
  if (moved.received_bytes || moved.sent_bytes) {
    return moved.received_bytes.value_or(0) + moved.sent_bytes.value_or(0) < idle_below_bytes;
  }
  return (moved.received_packets || moved.sent_packets) &&
         moved.received_packets.value_or(0) + moved.sent_packets.value_or(0) < idle_below_packets;
}

}  // namespace

PRESTO_JSON_FIELDS(RailUsage, node, fabric, rails)

bool worker_failed(int wait_status, bool during_start_up) {
  // A shell or a JVM tells of a signal by its exit code.
  const int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status) - 128;
  const bool stopped = signal == SIGTERM || signal == SIGKILL || signal == SIGINT || signal == SIGHUP;
  return wait_status != 0 && (during_start_up || !stopped);
}

Findings find_idle_rails(const RailUsage& moved) {
  std::vector<std::string> idle;
  for (const auto& [rail, counters] : moved.rails) {
    if (is_idle(counters)) idle.push_back(rail);
  }
  if (idle.empty()) return {};
  Finding finding = make_finding(
      Code::rail_idle, text("the workers moved next to nothing over {}", join(idle, ", ")),
      text("Nothing is wrong if they exchanged no data with other nodes. If they did, it went over TCP and "
           "timings are not those of {}: run "
           "them with UCX_PROTO_INFO=y to see which transport UCX picks.{}",
           title_of(moved.fabric),
           moved.fabric == Fabric::efa
               ? " EFA needs ucxx.error_handling=false and ucxx.blocking_polling=false in config.properties."
               : ""));
  finding.nodes = {moved.node};
  return {finding};
}

}  // namespace presto
