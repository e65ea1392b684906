#include "common/record/node_record.hpp"

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/model/ports.hpp"

namespace presto {
namespace {

std::uint64_t sum_of(const std::map<std::string, std::uint64_t>& bytes_by_numa_node) {
  std::uint64_t all = 0;
  for (const auto& [node, bytes] : bytes_by_numa_node) all += bytes;
  return all;
}

}  // namespace

constexpr int node_record_version = 1;

PRESTO_JSON_FIELDS(DeviceTraffic, device, is_rail, unit, received, sent)
PRESTO_JSON_FIELDS(Traffic, milliseconds, devices)
PRESTO_JSON_FIELDS(GpuUse, span_ms, busy_percent, memory_mib, samples)
PRESTO_JSON_FIELDS(UcxConnection, lanes, large_messages)
PRESTO_JSON_FIELDS(UcxEvidence, heard, version, library, variables, connections, rdma_within_node,
                   within_node, warnings, has_tcp_context)
PRESTO_JSON_FIELDS(WorkerIntent, rails, interfaces, numa_nodes, listener, nvlink)
PRESTO_JSON_FIELDS(WorkerRecord, worker, slot, intent, not_heard_because, program, cpus, ucx, tcp_peers,
                   wait_status, run_ms, cpu_ms, peak_memory_bytes, memory_by_numa_node,
                   resident_bytes_when_measured, gpu)
PRESTO_JSON_FIELDS(NodeRecord, node, fabric, node_count, image, kernel, updated, ended, recorder_cpu_ms,
                   workers, traffic, lost_rails)

bool is_stale(const NodeRecord& record, std::int64_t now) {
  // Many times the pause between two saves, which leaves room for clocks that differ.
  constexpr std::int64_t stale_after_seconds = 180;
  return record.updated <= now - stale_after_seconds;
}

Finding lost_rail(const std::string& node, const std::string& rail, const std::string& state) {
  Finding finding =
      make_finding(Code::rail_lost, text("rail {} {}", rail, state),
                   "Queries that need it fail or hang. Tell the admin. With --nodes or --min-nodes, "
                   "presto-slots cluster restart goes on without the node.");
  finding.nodes = {node};
  return finding;
}

Findings find_lost_rails(const NodeRecord& record) {
  Findings findings;
  for (const auto& [rail, milliseconds] : record.lost_rails)
    findings += lost_rail(record.node, rail, text("went down {} s into the run", milliseconds / 1000));
  return findings;
}

std::string socket_name(const std::string& address, int port) {
  return address.find(':') == std::string::npos ? text("{}:{}", address, port)
                                                : text("[{}]:{}", address, port);
}

std::uint64_t measured_memory_bytes(const WorkerRecord& worker) {
  return sum_of(worker.memory_by_numa_node);
}

void enter_numa_placement(WorkerRecord& worker, std::map<std::string, std::uint64_t> bytes,
                          std::uint64_t resident_bytes) {
  if (bytes.empty() || sum_of(bytes) < measured_memory_bytes(worker) / 2) return;
  worker.memory_by_numa_node = std::move(bytes);
  worker.resident_bytes_when_measured = resident_bytes;
}

WorkerIntent intent_of(const Worker& worker) {
  const Slot& slot = worker.slot;
  WorkerIntent intent{.interfaces = slot.route_devices,
                      .numa_nodes = slot.numa_nodes,
                      .listener = socket_name(slot.address, slot.http_port + ucx_port_offset),
                      .nvlink = slot.nvlink};
  if (is_rdma(worker.fabric)) {
    intent.rails = slot.rails;
  } else {
    intent.interfaces.insert(intent.interfaces.end(), slot.rails.begin(), slot.rails.end());
  }
  if (!slot.address_device.empty()) intent.interfaces.push_back(slot.address_device);
  return intent;
}

std::string render_node_record(const NodeRecord& record) {
  Json file{{"version", node_record_version}};
  to_json(file, record);
  return dump_json(file) + '\n';
}

NodeRecord parse_node_record(std::string_view bytes) {
  const Json file = parse_json(bytes);
  if (file.at("version") != node_record_version) {
    throw std::invalid_argument(text("its version is not {}, which this release reads", node_record_version));
  }
  auto record = file.get<NodeRecord>();
  if (record.node.empty() || record.workers.empty())
    throw std::invalid_argument("it names no node or worker");
  for (const WorkerRecord& worker : record.workers) {
    if (worker.worker < 0) throw std::invalid_argument("a worker's number is negative");
    if (worker.gpu && (worker.gpu->span_ms == 0 || worker.gpu->busy_percent.empty() ||
                       worker.gpu->busy_percent.size() != worker.gpu->memory_mib.size()))
      throw std::invalid_argument("a GPU's samples do not match their times");
  }
  const std::vector<std::uint64_t>& times = record.traffic.milliseconds;
  const auto fits = [&](const std::vector<std::uint64_t>& totals) {
    return totals.size() == times.size() && std::ranges::is_sorted(totals);
  };
  for (const DeviceTraffic& device : record.traffic.devices) {
    if (!fits(times) || !fits(device.received) || !fits(device.sent)) {
      throw std::invalid_argument("its counters do not match their times");
    }
  }
  return record;
}

}  // namespace presto
