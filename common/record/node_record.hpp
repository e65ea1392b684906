// record/NODE.json: what one node's workers did, as they and the kernel told it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/environment.hpp"
#include "common/base/id_set.hpp"
#include "common/model/finding.hpp"
#include "common/model/worker.hpp"
#include "common/record/traffic.hpp"

namespace presto {

// UCX's choice of transports for some connection. Setting up a connection makes one with tcp alone.
struct UcxConnection {
  std::vector<std::string> lanes;  // "srd/rdmap145s0:1"
  // For each type of memory ("host", "cuda"), the worst way that large messages take: see large_message_ways.
  std::map<std::string, std::string> large_messages;

  friend bool operator==(const UcxConnection&, const UcxConnection&) = default;
};

struct UcxEvidence {
  bool heard = false;  // UCX logged to us, so no connections means that it made none
  std::string version;
  std::string library;
  Environment variables;
  std::vector<UcxConnection> connections;  // to other nodes, each kind once
  std::optional<bool> rdma_within_node;    // nothing without a connection within the node
  UcxConnection within_node;               // all such connections as one
  std::vector<std::string> warnings;       // the first few different ones
  bool has_tcp_context = false;            // one of its UCX contexts has connections over tcp alone
};

// What the plan gave a worker. The evidence is judged against it.
struct WorkerIntent {
  std::vector<std::string> rails;
  std::vector<std::string> interfaces;
  IdSet numa_nodes;
  std::string listener;  // see socket_name()
  bool nvlink = false;   // its GPU may have it
};

struct WorkerRecord {
  int worker = 0;
  int slot = 0;
  WorkerIntent intent;
  std::string not_heard_because;  // why UCX was not asked to log to us
  std::string program;
  std::string cpus;  // on which the program may run
  UcxEvidence ucx;
  std::vector<std::string> tcp_peers;  // some far ends of its sockets; kept only while it is off the fabric
  std::optional<int> wait_status;
  std::optional<std::uint64_t> run_ms;
  std::optional<std::uint64_t> cpu_ms;
  std::optional<std::uint64_t> peak_memory_bytes;
  std::map<std::string, std::uint64_t> memory_by_numa_node;  // at the largest size that was measured
  std::uint64_t resident_bytes_when_measured = 0;
  std::optional<GpuUse> gpu;
};

struct NodeRecord {
  std::string node;
  Fabric fabric = Fabric::off;
  int node_count = 1;  // of the step
  std::string image;
  std::string kernel;
  std::int64_t updated = 0;  // Unix time
  bool ended = false;
  std::uint64_t recorder_cpu_ms = 0;
  std::vector<WorkerRecord> workers;
  Traffic traffic;
  std::map<std::string, std::uint64_t> lost_rails;  // when each was first seen down, in ms of the run
  bool has_end_mark = false;  // beside the file, not in it; without `ended`, the record is cut short
};

std::uint64_t measured_memory_bytes(const WorkerRecord& worker);

// A worker may end between the look at its size and the walk over its pages. So a walk that finds less than
// half of the last one's memory is dropped.
void enter_numa_placement(WorkerRecord& worker, std::map<std::string, std::uint64_t> bytes,
                          std::uint64_t resident_bytes);

// Whether its recorder has not saved for so long that it must be gone. `now` is Unix time.
bool is_stale(const NodeRecord& record, std::int64_t now);

// `state` completes "rail NAME ...".
Finding lost_rail(const std::string& node, const std::string& rail, const std::string& state);
Findings find_lost_rails(const NodeRecord& record);

// "192.0.2.1:10003" or "[2001:db8::1]:10003".
std::string socket_name(const std::string& address, int port);

WorkerIntent intent_of(const Worker& worker);

void to_json(Json& json, const WorkerIntent& intent);
void from_json(const Json& json, WorkerIntent& intent);

std::string render_node_record(const NodeRecord& record);

// Throws std::exception if the text is damaged or of a later version.
NodeRecord parse_node_record(std::string_view bytes);

}  // namespace presto
