// What passes between a session and its probe: one line of versioned JSON each.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/judgement/observations.hpp"
#include "common/model/fabric.hpp"
#include "common/system/tcp_sockets.hpp"
#include "common/worker/worker_contract.hpp"

namespace presto {

inline constexpr int probe_protocol_version = 1;

struct RailOrder {
  std::string name;
};

struct ListenerOrder {
  int slot = 0;
  Endpoint endpoint;
};

struct GpuOrder {
  std::string pci;
  GpuMemory memory = GpuMemory::async_pool;
  bool across_nodes = false;  // its NVLink is to be the fabric
};

// From the session.
struct CheckOrder {
  Fabric fabric = Fabric::off;
  bool check_verbs = false;
  bool check_ucx = false;
  bool use_devices = true;
  bool offer_proof = false;
  bool check_gpudirect = false;
  std::vector<RailOrder> rails;
  std::vector<std::string> net_devices;  // for UCX_NET_DEVICES: all slots' together
  std::vector<std::string> slot_rails;   // each distinct list of a slot's RDMA rails, joined with commas
  std::vector<std::string> modules;      // of UCX, which the workers need
  std::vector<ListenerOrder> listeners;
  std::string worker_command;
  std::string required_prefix;
  std::optional<GpuOrder> gpu;  // each has a probe of its own, which looks at nothing else
};

// From the probe: any number with `doing`, then one with `node`.
struct ProbeReport {
  std::string doing;
  int exec_errno = 0;
  std::optional<NodeSeen> node;
};

// These exist for the messages above, and for those of slot_probe_messages.hpp.
template <typename Message>
std::string encode_line(const Message& message);

// Nothing if the line is malformed or of another version.
template <typename Message>
std::optional<Message> decode_line(const std::string& line);

}  // namespace presto
