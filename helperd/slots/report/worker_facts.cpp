#include "helperd/slots/report/worker_facts.hpp"

#include <sys/wait.h>

#include <cmath>
#include <cstring>
#include <ctime>
#include <numeric>
#include <set>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/record/ucx_log.hpp"

namespace presto {
namespace {

template <typename Part>
std::optional<std::vector<std::string>> parts_of_lanes(const RunWorker& worker, Part part_of) {
  if (worker.record() == nullptr || !worker.record()->ucx.heard) return std::nullopt;
  std::set<std::string> parts;
  const UcxEvidence& ucx = worker.record()->ucx;
  std::vector<UcxConnection> connections = ucx.connections;
  if (worker.judged.node->node_count == 1) connections.push_back(ucx.within_node);
  for (const UcxConnection& connection : connections) {
    for (const std::string& lane : connection.lanes) parts.emplace(part_of(lane));
  }
  return std::vector(parts.begin(), parts.end());
}

}  // namespace

std::optional<std::vector<std::string>> transports_of(const RunWorker& worker) {
  return parts_of_lanes(worker, transport_of);
}

std::optional<std::vector<std::string>> devices_of(const RunWorker& worker) {
  return parts_of_lanes(worker, [](std::string_view lane) { return lane.substr(lane.find('/') + 1); });
}

std::optional<double> local_memory_share(const RunWorker& worker) {
  const WorkerRecord* record = worker.record();
  if (record == nullptr || record->intent.numa_nodes.empty() || measured_memory_bytes(*record) == 0) {
    return std::nullopt;
  }
  std::uint64_t local = 0;
  for (const auto& [node, bytes] : record->memory_by_numa_node) {
    if (record->intent.numa_nodes.contains(static_cast<int>(parse_integer(node).value_or(-1))))
      local += bytes;
  }
  const double share = static_cast<double>(local) / static_cast<double>(measured_memory_bytes(*record));
  // A worker that outgrows its slot spills its last pages, so a good share counts only if most were measured.
  constexpr std::uint64_t negligible_bytes = std::uint64_t{64} << 20U;
  const double least_measured = static_cast<double>(record->peak_memory_bytes.value_or(0)) *
                                (share < least_local_share ? 0.25 : least_local_share);
  if (static_cast<double>(record->resident_bytes_when_measured + negligible_bytes) < least_measured)
    return std::nullopt;
  return share;
}

std::optional<double> gpu_busy_share(const RunWorker& worker) {
  constexpr std::uint32_t least_samples = 3;
  if (worker.record() == nullptr) return std::nullopt;
  const std::optional<GpuUse>& gpu = worker.record()->gpu;
  if (!gpu || gpu->samples < least_samples) return std::nullopt;
  return std::accumulate(gpu->busy_percent.begin(), gpu->busy_percent.end(), 0.0) / 100 /
         static_cast<double>(gpu->busy_percent.size());
}

std::optional<std::uint64_t> gpu_peak_memory_bytes(const RunWorker& worker) {
  if (!gpu_busy_share(worker)) return std::nullopt;
  return std::uint64_t{std::ranges::max(worker.record()->gpu->memory_mib)} << 20U;
}

std::vector<RailLoad> rail_loads(const StoredRun& run) {
  std::vector<RailLoad> loads;
  for (const NodeRecord& node : run.records) {
    std::map<std::string_view, double> workers_on;
    for (const WorkerRecord& worker : node.workers) {
      for (const std::string& rail : worker.intent.rails)
        workers_on[rail] += 1 / static_cast<double>(worker.intent.rails.size());
    }
    for (const DeviceTraffic& rail : node.traffic.devices) {
      if (!workers_on.contains(rail.device) || rail.unit.empty() || !is_whole(node)) continue;
      if (!loads.empty() && loads[0].rail->unit != rail.unit) continue;
      const double moved =
          static_cast<double>(rail.total_sent()) + static_cast<double>(rail.total_received());
      loads.push_back({&node, &rail, moved / workers_on[rail.device]});
    }
  }
  std::ranges::stable_sort(loads, {}, &RailLoad::of_median);
  const double median = loads.empty() ? 0 : loads[loads.size() / 2].of_median;
  if (median == 0) return {};
  // A few small queries do not spread evenly.
  const bool is_telling = median >= (loads[0].rail->unit == "bytes" ? 0x1p28 : 0x1p18);
  for (RailLoad& load : loads) {
    load.of_median /= median;
    load.is_underused = is_telling && load.of_median < 0.6;
  }
  std::ranges::stable_sort(loads, {}, [](const RailLoad& load) {
    return load.of_median > 1 ? 1 / load.of_median : load.of_median;
  });
  return loads;
}

std::string describe_transports(const RunWorker& worker) {
  auto transports = transports_of(worker);
  if (!transports) return unknown_fact;
  if (worker.judged.path == DataPath::none) return "none";
  if (transports->size() > 1 && worker.judged.path == DataPath::fabric) std::erase(*transports, "tcp");
  return join(*transports, "+");
}

std::string describe_large_messages(const RunWorker& worker) {
  if (worker.record() == nullptr) return unknown_fact;
  if (worker.judged.path == DataPath::none) return "none";
  if (worker.judged.node->node_count > 1 && has_tcp_alone(worker.record()->ucx)) return "tcp";
  const auto ways = large_messages_of(worker.judged);
  if (ways.empty()) return unknown_fact;
  if (ways.size() == 1 && ways.contains("host")) return ways.at("host");
  std::vector<std::string> each;
  for (const auto& [memory, way] : ways) each.push_back(text("{}: {}", memory, way));
  return join(each, ", ");
}

std::string describe_ucx_library(const RunWorker& worker) {
  if (worker.record() == nullptr || worker.record()->ucx.library.empty()) return unknown_fact;
  const UcxEvidence& ucx = worker.record()->ucx;
  return ucx.version.empty() ? ucx.library : text("{} from {}", ucx.version, ucx.library);
}

std::string describe_ending(const RunWorker& worker) {
  if (worker.record() == nullptr) return unknown_fact;
  if (!worker.record()->wait_status) return is_running(*worker.judged.node) ? "running" : unknown_fact;
  const int status = *worker.record()->wait_status;
  if (!WIFSIGNALED(status)) return text("exit {}", WEXITSTATUS(status));
  return text("signal {} ({})", WTERMSIG(status), ::strsignal(WTERMSIG(status)));
}

bool may_hide_fall_back(const StoredRun& run, const RunWorker& worker) {
  if (worker.judged.path != DataPath::unknown || run.is_java() || run.fabric() == Fabric::off) return false;
  const WorkerRecord* record = worker.record();
  if (record == nullptr || !record->not_heard_because.empty() || !record->ucx.library.empty()) return true;
  // It has not started UCX, so whatever it sent went over TCP.
  const auto is_busy = [](const DeviceTraffic& device) {
    return !device.is_rail && device.total_received() + device.total_sent() >= idle_below_bytes;
  };
  const NodeRecord& node = *worker.judged.node;
  return is_rdma(run.fabric()) && node.node_count > 1 && std::ranges::any_of(node.traffic.devices, is_busy);
}

bool is_running(const NodeRecord& node) {
  return !node.ended && !node.has_end_mark && !is_stale(node, std::time(nullptr));
}

bool is_whole(const NodeRecord& node) {
  const auto has_ending = [](const WorkerRecord& worker) { return worker.wait_status.has_value(); };
  return is_running(node) || (node.ended && std::ranges::all_of(node.workers, has_ending));
}

WorkerGroups group_workers(const StoredRun& run, std::string (*describe)(const RunWorker&)) {
  std::map<std::string, std::vector<int>> by_words;
  for (const RunWorker& worker : run.workers) by_words[describe(worker)].push_back(worker.id);
  WorkerGroups groups(by_words.begin(), by_words.end());
  std::ranges::stable_sort(groups, std::greater(), [](const auto& group) { return group.second.size(); });
  return groups;
}

std::string describe_bytes(double bytes) {
  if (bytes < 1024) return text("{:.0f} B", bytes);
  const int power = std::min(static_cast<int>(std::log2(bytes)) / 10, 6);
  const double scaled = std::ldexp(bytes, -10 * power);
  return text("{:.{}f} {}iB", scaled, scaled < 100 ? 1 : 0, "KMGTPE"[power - 1]);
}

std::string describe_duration(std::uint64_t milliseconds) {
  const std::uint64_t seconds = milliseconds / 1000;
  if (seconds < 60) return text("{:.1f} s", static_cast<double>(milliseconds) / 1000);
  return seconds < 3600 ? text("{} min {} s", seconds / 60, seconds % 60)
                        : text("{} h {} min", seconds / 3600, seconds / 60 % 60);
}

std::string describe_seconds(double seconds) {
  if (seconds < 1) return text("{:.{}f} ms", seconds * 1000, seconds < 0.1 ? 1 : 0);
  return text("{:.{}f} s", seconds, seconds < 10 ? 2 : (seconds < 100 ? 1 : 0));
}

std::string describe_amount(double amount, std::string_view unit) {
  return unit == "bytes" ? describe_bytes(amount) : text("{:.0f} {}", amount, unit);
}

std::string describe_share(double share) {
  return text("{:.0f}%", std::floor(share * 100));
}

}  // namespace presto
