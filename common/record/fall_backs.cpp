#include "common/record/fall_backs.hpp"

#include <algorithm>
#include <set>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/record/ucx_log.hpp"
#include "common/worker/ucx_profile.hpp"

namespace presto {
namespace {

constexpr std::size_t max_named_causes = 3;
constexpr std::size_t max_worker_list_bytes = 60;
constexpr const char* cause_within_node = "UCX left the rails out within the node too";
constexpr const char* cause_unrecorded = "no cause shows, but it may lie with a peer whose record is missing";

bool devices_admit(const std::string& devices, const std::vector<std::string>& rails) {
  if (devices.empty() || devices == "all" || rails.empty()) return true;
  const bool negated = devices.starts_with('^');
  const std::vector<std::string> listed = split(std::string_view(devices).substr(negated ? 1 : 0), ',');
  return std::ranges::any_of(rails, [&](const std::string& rail) {
    const auto names_it = [&](const std::string& name) {
      return rail == name || rail.starts_with(name + ':');
    };
    return std::ranges::any_of(listed, names_it) != negated;
  });
}

// What in the worker itself keeps it off the fabric; empty if nothing shows.
std::string own_cause(const WorkerRecord& worker, Fabric fabric) {
  const auto setting = [&](const char* name) { return value_of(worker.ucx.variables, name); };
  if (const std::string list = setting("UCX_TLS"); !list.empty() && !transports_admit(list, fabric)) {
    return "UCX_TLS=" + list;
  }
  if (const std::string list = setting("UCX_NET_DEVICES"); !devices_admit(list, worker.intent.rails)) {
    return "UCX_NET_DEVICES=" + list;
  }
  const std::string all_devices = setting("UCX_CM_USE_ALL_DEVICES");
  if (all_devices.find_first_of("nN0") == 0 || all_devices == "off")
    return "UCX_CM_USE_ALL_DEVICES=" + all_devices;
  for (const std::string& warning : worker.ucx.warnings) {
    const std::string absent = warning.substr(0, warning.find(" not available"));
    if (absent == warning) continue;
    const auto names = [&](const std::string& name) {
      return absent.find('\'' + name + '\'') != std::string::npos;
    };
    if (!worker.intent.rails.empty() && std::ranges::all_of(worker.intent.rails, names)) {
      return text("UCX {} cannot use the rails", worker.ucx.version);
    }
    if (names(fabric == Fabric::efa ? "srd" : "rc")) {
      return text("UCX {} has no transport for {}", worker.ucx.version, title_of(fabric));
    }
  }
  return {};
}

// A connection within the node, or one that fails, also starts out on tcp.
bool interfaces_stayed_quiet(const Traffic& traffic, const UcxEvidence& evidence) {
  std::uint64_t moved = 0;
  std::set<std::string> counted_lanes{"tcp/lo"};
  for (const DeviceTraffic& device : traffic.devices) {
    if (device.is_rail || device.unit != "bytes") continue;
    moved += device.total_received() + device.total_sent();
    counted_lanes.insert("tcp/" + device.device);
  }
  const auto is_counted = [&](const UcxConnection& connection) {
    return std::ranges::all_of(connection.lanes, [&](const std::string& lane) {
      return transport_of(lane) != "tcp" || counted_lanes.contains(lane);
    });
  };
  return moved < idle_below_bytes && std::ranges::all_of(evidence.connections, is_counted);
}

// UCX calls a connection inter-node if it has only RDMA lanes. Setting one up gives a lane of tcp, so that
// alone shows nothing.
JudgedWorker judge_within_node(const NodeRecord& node, const WorkerRecord& worker) {
  const UcxConnection& local = worker.ucx.within_node;
  if (std::ranges::any_of(worker.ucx.connections, has_rdma_lane)) return {&node, &worker, DataPath::fabric};
  if (local.lanes.empty()) return {&node, &worker, DataPath::none};
  if (!is_faster_than_tcp(node.fabric) || has_rdma_lane(local)) return {&node, &worker, DataPath::fabric};
  const bool has_other_lane =
      std::ranges::any_of(local.lanes, [](const auto& lane) { return transport_of(lane) != "tcp"; });
  const bool sent_over_tcp = std::ranges::any_of(local.large_messages, [&](const auto& way) {
    return way.second == "tcp" && (node.fabric != Fabric::nvlink || way.first != "host");
  });
  std::string cause = own_cause(worker, node.fabric);
  if (sent_over_tcp || (!has_other_lane && !cause.empty()))
    return {&node, &worker, DataPath::fell_back, std::move(cause)};
  return {&node, &worker, has_other_lane ? DataPath::fabric : DataPath::none};
}

// By the worker's own evidence. One that has tcp alone for no cause that shows may yet turn out to be a peer.
JudgedWorker judge_alone(const NodeRecord& node, const WorkerRecord& worker) {
  const auto judged = [&](DataPath path, std::string cause = {}) {
    return JudgedWorker{&node, &worker, path, std::move(cause)};
  };
  if (!worker.ucx.heard) return judged(DataPath::unknown);
  if (node.node_count == 1) return judge_within_node(node, worker);
  if (worker.ucx.connections.empty()) return judged(DataPath::none);
  if (!is_faster_than_tcp(node.fabric)) return judged(DataPath::fabric);
  if (has_tcp_alone(worker.ucx)) {
    std::string cause = own_cause(worker, node.fabric);
    if (cause.empty() && interfaces_stayed_quiet(node.traffic, worker.ucx)) return judged(DataPath::none);
    return judged(DataPath::fell_back, std::move(cause));
  }
  for (const auto& [memory, way] : large_messages_of(worker.ucx)) {
    if (!way.ends_with("tcp")) continue;
    return judged(DataPath::fell_back,
                  text("large messages from {} memory go {}over tcp", memory, way == "tcp" ? "" : "partly "));
  }
  if (worker.ucx.has_tcp_context && !interfaces_stayed_quiet(node.traffic, worker.ucx))
    return judged(DataPath::fell_back, "one of the UCX contexts has tcp alone");
  return judged(std::ranges::any_of(worker.ucx.connections, has_fabric_lane) ? DataPath::fabric
                                                                             : DataPath::none);
}

// Without UCX's log, the kernel still shows a worker's variables, and its sockets to another node's worker.
void judge_unheard_workers(std::vector<JudgedWorker>& workers) {
  std::map<std::string_view, const JudgedWorker*> by_listener;
  for (const JudgedWorker& worker : workers) by_listener.emplace(worker.record->intent.listener, &worker);
  std::set<const JudgedWorker*> connected;
  for (const JudgedWorker& worker : workers) {
    for (const std::string& peer : worker.record->tcp_peers) {
      const auto dialled = by_listener.find(peer);
      if (dialled != by_listener.end() && dialled->second->node != worker.node)
        connected.insert({&worker, dialled->second});
    }
  }
  for (JudgedWorker& worker : workers) {
    if (!connected.contains(&worker) || !is_unheard_and_off_fabric(*worker.record, worker.node->fabric))
      continue;
    worker.path = DataPath::fell_back;
    worker.cause = own_cause(*worker.record, worker.node->fabric);
  }
}

// Where no two nodes have an RDMA connection, those within the nodes still show whose UCX leaves the fabric
// out.
void blame_by_connections_within_nodes(std::vector<JudgedWorker>& workers) {
  const auto lacks_cause = [](const JudgedWorker& worker) {
    return worker.path == DataPath::fell_back && worker.cause.empty();
  };
  const auto could_use_fabric = [&](const JudgedWorker& worker) {
    return lacks_cause(worker) && worker.record->ucx.rdma_within_node == true;
  };
  if (std::ranges::none_of(workers, could_use_fabric)) return;
  for (JudgedWorker& worker : workers) {
    if (lacks_cause(worker) && worker.record->ucx.rdma_within_node == false) worker.cause = cause_within_node;
  }
}

// A worker with no cause of its own is a peer if a worker with one explains it. None does if it dialled a
// worker of another node that could use the fabric.
void excuse_peers(std::vector<JudgedWorker>& workers, bool has_all_records) {
  std::set<const NodeRecord*> nodes_with_cause;
  std::map<std::string_view, const NodeRecord*> sound_listeners;
  for (const JudgedWorker& worker : workers) {
    if (!worker.cause.empty()) nodes_with_cause.insert(worker.node);
    if (worker.path == DataPath::fabric) sound_listeners.emplace(worker.record->intent.listener, worker.node);
  }
  for (JudgedWorker& worker : workers) {
    if (worker.path != DataPath::fell_back || !worker.cause.empty()) continue;
    const bool dialled_sound_peer =
        std::ranges::any_of(worker.record->tcp_peers, [&](const std::string& peer) {
          const auto sound = sound_listeners.find(peer);
          return sound != sound_listeners.end() && sound->second != worker.node;
        });
    if (dialled_sound_peer) continue;
    if (nodes_with_cause.size() > (worker.node->node_count == 1 ? 0 : nodes_with_cause.count(worker.node))) {
      worker.path = DataPath::peer_fell_back;
    } else if (!has_all_records) {
      worker.cause = cause_unrecorded;
    }
  }
}

std::string fall_back_fix(Fabric fabric, bool cause_is_unknown) {
  if (fabric == Fabric::nvlink)
    return "See with nvidia-imex-ctl -N that IMEX connects the nodes, and that the worker keeps its UCX_* "
           "variables.";
  if (!cause_is_unknown)
    return "Correct that in the worker's wrapper script, environment or image, and run again.";
  if (fabric != Fabric::efa)
    return "See UCX's warnings in the workers' output, and the program's own UCX settings.";
  return "UCX leaves EFA when a program asks for its wakeup feature: set ucxx.blocking_polling=false and "
         "ucxx.error_handling=false in config.properties.";
}

bool bypasses_nvlink(const JudgedWorker& worker) {
  if (!worker.record->intent.nvlink || worker.node->workers.size() < 2) return false;
  const std::string transports = value_of(worker.record->ucx.variables, "UCX_TLS");
  if (worker.path == DataPath::fabric && !transports.empty() && !transports_admit(transports, Fabric::nvlink))
    return true;
  return std::ranges::any_of(worker.record->ucx.within_node.large_messages, [](const auto& way) {
    return way.first.starts_with("cuda") && way.second != "nvlink";
  });
}

// The worker's peers on the node are named with it, as UCX does not tell whose fault it is.
Findings find_nvlink_bypasses(const std::vector<JudgedWorker>& workers) {
  std::vector<int> ids;
  std::set<std::string> nodes;
  for (const JudgedWorker& worker : workers) {
    if (worker.path == DataPath::fell_back || !bypasses_nvlink(worker)) continue;
    ids.push_back(worker.record->worker);
    nodes.insert(worker.node->node);
  }
  if (ids.empty()) return {};
  Finding finding = make_finding(
      Code::nvlink_bypassed,
      text("{} sent GPU memory within the node without cuda_ipc, and so not over NVLink", name_workers(ids)),
      "See that the worker's UCX_TLS has cuda_ipc, that it keeps the profile's UCX_RNDV_* settings, and that "
      "workers can "
      "open each other's GPUs and share a PID namespace.");
  finding.nodes.assign(nodes.begin(), nodes.end());
  return {finding};
}

}  // namespace

std::string_view name_of(DataPath path) {
  constexpr std::array<std::string_view, 5> names{"unknown", "none", "fabric", "peer-fell-back", "fell-back"};
  return names.at(static_cast<std::size_t>(path));
}

bool is_unheard_and_off_fabric(const WorkerRecord& worker, Fabric fabric) {
  return is_faster_than_tcp(fabric) && !worker.ucx.heard && !worker.ucx.library.empty() &&
         !own_cause(worker, fabric).empty();
}

std::vector<JudgedWorker> judge_data_paths(const std::vector<NodeRecord>& nodes) {
  std::vector<JudgedWorker> workers;
  for (const NodeRecord& node : nodes) {
    for (const WorkerRecord& worker : node.workers) workers.push_back(judge_alone(node, worker));
  }
  std::ranges::stable_sort(workers, {}, [](const JudgedWorker& worker) { return worker.record->worker; });
  judge_unheard_workers(workers);
  blame_by_connections_within_nodes(workers);
  excuse_peers(workers, nodes.empty() || std::ssize(nodes) >= nodes[0].node_count);
  return workers;
}

Findings find_fall_backs(const std::vector<JudgedWorker>& workers) {
  std::vector<int> ids;
  std::set<std::string> nodes;
  std::map<std::string, std::vector<int>> by_cause;
  for (const JudgedWorker& worker : workers) {
    if (worker.path != DataPath::fell_back) continue;
    ids.push_back(worker.record->worker);
    nodes.insert(worker.node->node);
    by_cause[worker.cause].push_back(ids.back());
  }
  if (ids.empty()) return find_nvlink_bypasses(workers);
  std::vector<std::string> causes;
  for (const auto& [cause, those] : by_cause) {
    if (causes.size() == max_named_causes) break;
    const std::string words = cause.empty() ? "no cause shows" : printable(cause, 80);
    causes.push_back(by_cause.size() == 1 ? words : text("{} for {}", words, name_workers(those)));
  }
  const Fabric fabric = workers.front().node->fabric;
  const bool cause_is_unknown =
      by_cause.contains("") || by_cause.contains(cause_within_node) || by_cause.contains(cause_unrecorded);
  Finding finding =
      make_finding(Code::worker_fell_back,
                   text("{} sent {} over TCP, not {}: {}", name_workers(ids),
                        workers.front().node->node_count == 1 ? "within the node" : "to other nodes",
                        title_of(fabric), join(causes, "; ")),
                   fall_back_fix(fabric, cause_is_unknown));
  finding.nodes.assign(nodes.begin(), nodes.end());
  Findings findings{finding};
  return findings += find_nvlink_bypasses(workers);
}

std::map<std::string, std::string> large_messages_of(const JudgedWorker& worker) {
  const UcxEvidence& evidence = worker.record->ucx;
  const auto& local = evidence.within_node.large_messages;
  return worker.node->node_count == 1 && !local.empty() ? local : large_messages_of(evidence);
}

std::map<std::string, std::string> large_messages_of(const UcxEvidence& evidence) {
  std::map<std::string, std::string> worst;
  for (const UcxConnection& connection : evidence.connections) {
    if (!has_fabric_lane(connection)) continue;
    for (const auto& [memory, way] : connection.large_messages) keep_worse_way(worst, memory, way);
  }
  return worst;
}

std::string name_workers(const std::vector<int>& ids) {
  std::string list;
  std::size_t next = 0;
  while (next < ids.size() && list.size() < max_worker_list_bytes) {
    const std::size_t first = next++;
    while (next < ids.size() && ids[next] - 1 == ids[next - 1]) ++next;
    list += text("{}{}", first == 0 ? "" : ",", ids[first]);
    if (next - first > 1) list += text("-{}", ids[next - 1]);
  }
  if (next < ids.size()) list += text(" and {} more", ids.size() - next);
  return (ids.size() == 1 ? "worker " : "workers ") + list;
}

}  // namespace presto
