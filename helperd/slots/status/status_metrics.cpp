#include <map>

#include "common/base/format.hpp"
#include "common/model/ports.hpp"
#include "helperd/slots/status/status_views.hpp"

namespace presto {
namespace {

using MetricSamples = std::map<std::string, std::int64_t>;  // by labels, braces included

std::string label_value(std::string_view words) {
  std::string escaped = "\"";
  for (const char letter : words) {
    if (letter == '\\' || letter == '"' || letter == '\n') escaped += '\\';
    escaped += letter == '\n' ? 'n' : letter;
  }
  return escaped + '"';
}

std::string metric_family(std::string_view name, std::string_view help, const MetricSamples& samples) {
  if (samples.empty()) return {};
  std::string lines = text("# HELP presto_{0} {1}\n# TYPE presto_{0} {2}\n", name, help,
                           name.ends_with("_total") ? "counter" : "gauge");
  for (const auto& [labels, value] : samples) lines += text("presto_{}{} {}\n", name, labels, value);
  return lines;
}

template <typename Number>
std::string metric(std::string_view name, std::string_view help, Number value) {
  return metric_family(name, help, {{"", static_cast<std::int64_t>(value)}});
}

std::string daemon_metrics(const StatusAnswer& status) {
  const DaemonCounters& counters = status.counters;
  return metric_family("helperd_info", "The daemon's release.",
                       {{text("{{version={}}}", label_value(status.version)), 1}}) +
         metric("helperd_start_time_seconds", "When the daemon started.", status.started) +
         metric("helperd_launches_total", "Steps that got a lease.", counters.launches) +
         metric("helperd_launches_refused_total", "Steps that were refused one.", counters.launches_refused) +
         metric("helperd_bad_requests_total", "Requests that were unreadable or not allowed.",
                counters.bad_requests) +
         metric("helperd_connections_dropped_total", "Connections that stalled or were over a limit.",
                counters.connections_dropped) +
         metric("helperd_discoveries_total", "Discoveries of the node's hardware.", counters.discoveries) +
         metric("helperd_probes_total", "Runs of presto-probe.", counters.probes);
}

std::string node_metrics(const StatusAnswer& status) {
  constexpr double bytes_per_gigabit = 1e9 / 8;
  MetricSamples up;
  MetricSamples sound;
  MetricSamples speed;
  for (const RdmaPort& port : status.inventory.rdma_ports) {
    const std::string_view condition = rail_condition(status, port);
    if (condition == "ignored" || condition == "unusable") continue;
    const std::string labels =
        text("{{rail={},fabric={}}}", label_value(port.name()), label_value(name_of(port.fabric)));
    up[labels] = port.down ? 0 : 1;
    if (condition != "unchecked") sound[labels] = condition == "sound" ? 1 : 0;
    if (port.rate_gbps > 0) speed[labels] = static_cast<std::int64_t>(port.rate_gbps * bytes_per_gigabit);
  }
  MetricSamples checked;
  if (status.checked) checked[""] = *status.checked;
  const std::int64_t ports = std::int64_t{status.site.last_port} - status.site.first_port + 1;
  return metric("node_cores", "CPU cores.", status.inventory.cores.size()) +
         metric("node_numa_nodes", "NUMA nodes.", status.inventory.numa_nodes.size()) +
         metric("node_gpus", "NVIDIA GPUs.", status.inventory.gpus.size()) +
         metric_family("rail_up", "Whether the rail's port is up.", up) +
         metric_family("rail_sound", "Whether the rail is up and passed the last probe.", sound) +
         metric_family("rail_speed_bytes", "The rail's link rate, in bytes a second.", speed) +
         metric_family("health_checked_time_seconds", "When the rails were last probed.", checked) +
         metric("port_blocks", "Blocks of ports in the site's range; a worker takes one.",
                ports / port_stride) +
         metric("port_blocks_leased", "Blocks of ports that steps hold.", leased_block_count(status));
}

std::string history_metrics(const StatusAnswer& status) {
  MetricSamples counts;
  MetricSamples times;
  for (const HistoryEntry& entry : status.history) {
    const std::string labels =
        text("{{code={},severity={}}}", label_value(entry.code), label_value(entry.severity));
    ++counts[labels];
    times[labels] = entry.time;
  }
  return metric_family("history_findings", "What users' steps have blamed on this node.", counts) +
         metric_family("history_time_seconds", "When a step last did.", times);
}

}  // namespace

std::string status_as_metrics(const std::optional<StatusAnswer>& status, const Findings& findings) {
  MetricSamples counts;
  for (const Finding& finding : findings) {
    ++counts[text("{{code={},severity={}}}", label_value(code_name(finding)),
                  label_value(name_of(finding.severity)))];
  }
  return metric("helperd_up", "Whether the daemon answered.", status.has_value()) +
         (status ? daemon_metrics(*status) + node_metrics(*status) + history_metrics(*status) : "") +
         metric_family("findings", "What is wrong with the node or the daemon now.", counts);
}

}  // namespace presto
