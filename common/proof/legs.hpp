// The fabric proof as data. A leg is one connection from a slot to another, made as a worker makes it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/json_fwd.hpp"
#include "common/model/plan.hpp"
#include "common/model/rail_counters.hpp"

namespace presto {

struct ProofSlot {
  std::string address;
  int http_port = 0;
  std::vector<std::string> rails;
  bool has_gpu = false;   // which the probe can open
  bool is_apart = false;  // from its like, so that a step of one node has two ends
};

// What another node must know to try its legs to this one.
struct ProofNode {
  std::string name;
  Fabric fabric = Fabric::off;
  std::vector<ProofSlot> slots;  // none if the node cannot take part
  int spare_port = 0;            // an ephemeral port that is open, which tells a firewall from a lost route
  std::uint64_t token = 0;       // tells this node's listeners from a stranger's
  std::string gpu_obstacle;      // what may keep other devices from a GPU's memory, in words

  // Slots with the same rails and address have the same UCX variables, so their connections are the same. One
  // process stands in for such a group, and the group goes by the number of its first slot. A slot with a GPU
  // is a group by itself. This gives each slot's.
  std::vector<int> groups() const;
};

ProofNode proof_node_of(const std::string& name, Fabric fabric, const std::vector<Slot>& slots,
                        bool is_only_node = false);

// In a round, each node tries legs to at most one other, and is the target of at most one.
struct Round {
  int distance = 1;  // each node's target is this many places further on; 0: the step has one node
  std::vector<std::pair<int, int>> pairs;  // in place of that: only these nodes, each with its target
  bool all_slots = true;                   // every slot to every slot; otherwise only to its counterpart
  int timed_megabytes = 0;                 // on each rail between counterparts, to measure; 0: none
  int timed_milliseconds = 0;              // after which the measuring stops early
  int rail = -1;                           // each slot uses only its rail of this number; -1: all of them
  bool fresh_probes = false;               // all nodes start their probes anew first
  bool within_nodes = false;               // afterwards each node tries the legs between its own slots

  // -1 if there is none.
  int target_of(int node, int nodes) const;
  int source_of(int node, int nodes) const;
  std::vector<std::string> rails_in_use(const std::vector<std::string>& of_slot) const;
};

struct Leg {
  int from_slot = 0;  // the first of its group
  int to_slot = 0;
  std::size_t payload_bytes = 0;
  bool timed = false;
};

std::vector<Leg> legs_between(const ProofNode& from, const ProofNode& to, const Round& round);

// A slot with a GPU has one to every other slot. Other groups have one to the next group.
std::vector<Leg> legs_within(const ProofNode& node);

// How far a leg got.
enum class LegOutcome {
  passed,
  host_unreachable,  // TCP reaches no port at the address
  port_blocked,      // TCP reaches another port there, and not the worker's
  setup_failed,      // UCX refuses to connect
  other_zone,        // EFA refuses the peer's address
  silent,            // not even a small message crosses
  stalled,           // small messages cross, and the payload does not
  corrupt,
  wrong_transport,
  gpu_stalled,  // the payload crosses from host memory, and not from the GPU's
  gpu_corrupt,
};

std::string_view name_of(LegOutcome outcome);

struct LegResult {
  int from_slot = 0;
  int to_slot = 0;
  LegOutcome outcome = LegOutcome::silent;
  double gbps = 0;         // 0 where it was not measured
  std::string transports;  // those that UCX chose for data, with commas
  std::string error;
  bool spare_port_blocked = false;  // the target takes no connection on an ephemeral port
};

struct RailReading {
  std::string rail;
  RailCounters counted;              // during the round
  std::uint64_t expected_bytes = 0;  // its share of the payloads that were sent to this node
  double rate_gbps = 0;              // of the port

  bool has_counters() const { return counted.received_bytes || counted.received_packets; }
  bool shows_payload() const;  // and not just a handshake
};

// What one node saw in one round.
struct NodeResult {
  std::vector<LegResult> legs;  // to its target
  std::vector<RailReading> rails;
  Findings faults;  // of its own probes
  std::vector<LegResult> local_legs;
  int pause_seconds = 0;  // for which a probe stood still, if that is long enough for its peers to give up
};

struct RoundResult {
  Round round;
  std::vector<NodeResult> nodes;
};

// A proof as far as it has come.
struct Proof {
  bool is_mesh = false;
  std::vector<ProofNode> nodes;
  std::vector<RoundResult> rounds;
};

void to_json(Json& json, const ProofNode& node);
void from_json(const Json& json, ProofNode& node);
void to_json(Json& json, const Round& round);
void from_json(const Json& json, Round& round);
void to_json(Json& json, const LegResult& result);
void from_json(const Json& json, LegResult& result);
void to_json(Json& json, const NodeResult& result);
void from_json(const Json& json, NodeResult& result);

}  // namespace presto
