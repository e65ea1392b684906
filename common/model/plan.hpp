#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/id_set.hpp"
#include "common/base/json_fwd.hpp"
#include "common/model/fabric.hpp"
#include "common/model/finding.hpp"

namespace presto {

struct SlotGpu {
  std::string pci;
  std::string cuda_id;  // for CUDA_VISIBLE_DEVICES under CUDA_DEVICE_ORDER=PCI_BUS_ID: a UUID, else an index
  bool hidden = false;  // a device cgroup keeps the node's other workers from opening it
  std::string nvlink_domain;  // as the node checks found it, where NVLink is the fabric
};

// What one worker gets on its node.
struct Slot {
  int index = 0;
  IdSet cpus;
  IdSet numa_nodes;
  std::uint64_t memory_bytes = 0;  // its share of those nodes, capped by its share of the grant's limit
  std::optional<SlotGpu> gpu;
  std::vector<std::string> rails;  // as UCX names them: "mlx5_0:1", or "eth0" for tcp
  std::string address;             // empty where a recorded topology cannot tell
  int prefix_length = 0;           // of the address's subnet
  std::string address_device;
  std::vector<std::string> route_devices;  // others by which the kernel reaches some peer's address
  std::string why;                         // why it got these rails, for people
  int http_port = 0;                       // 0 until ports are assigned
  bool soft_roce = false;                  // one of its rails is
  bool host_staging = false;    // the node checks found that its GPU memory must pass through the host
  bool nvlink = false;          // its GPU may have NVLink to the node's others
  int extra_paths = 0;          // that UCX opens on its rails, beyond one on each
  bool keeps_to_route = false;  // each TCP connection must use only the interface that it was set up on
  std::vector<std::vector<int>>
      partition_keys;  // of each InfiniBand rail, that UCX may take; none if unknown
};

// An RDMA port that is not taken to be part of the exchange fabric.
struct LeftOutPort {
  std::string name;
  std::string reason;  // for people
};

struct Plan {
  Fabric fabric = Fabric::off;  // never `automatic`
  std::vector<Slot> slots;      // one per worker, or none if a finding is an error
  Findings findings;
  std::vector<LeftOutPort> left_out;
  // "10.0.1.5/24": those that the slots might have got under another grant, as another node's slots may have.
  std::vector<std::string> other_addresses;
};

void to_json(Json& json, const LeftOutPort& port);
void from_json(const Json& json, LeftOutPort& port);

// In slot order.
std::vector<std::string> distinct_addresses(const std::vector<Slot>& slots);

// The one form in which a slot passes between processes. step.json and `plan --json` have their released
// forms.
void to_json(Json& json, const Slot& slot);
void from_json(const Json& json, Slot& slot);

}  // namespace presto
