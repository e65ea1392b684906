// What a node has, as values. Numbers are the kernel's.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/id_set.hpp"
#include "common/base/json_fwd.hpp"
#include "common/model/fabric.hpp"
#include "common/model/rail_counters.hpp"

namespace presto {

// Where a device sits in hwloc's tree.
struct Locality {
  IdSet numa_nodes;            // those with CPUs near the device; all of them where the machine does not tell
  std::vector<int> ancestors;  // opaque ids from the root down; a longer common start means nearer
  int bridges = 0;             // how many of the last ancestors are PCI bridges, the host bridge included
};

struct Core {
  IdSet cpus;
  int numa_node = 0;
};

struct NumaNode {
  int id = 0;
  int socket = 0;
  IdSet cpus;  // empty for a memory-only node (HBM, GPU memory)
  std::uint64_t memory_bytes = 0;
  std::vector<int> ancestors;         // as in Locality
  std::uint64_t huge_page_bytes = 0;  // the part of its memory that is reserved, and that malloc cannot get
};

// A PCIe link as it has trained, beside the best that both its ends can do. 0 where sysfs does not tell.
struct PciLink {
  std::string device;  // the address of its lower end
  int lanes = 0;
  int best_lanes = 0;
  double gigatransfers = 0;
  double best_gigatransfers = 0;
};

struct Gpu {
  std::string pci;   // "0000:10:1c.0"
  std::string uuid;  // "GPU-..."; empty if unknown
  int minor = -1;    // of /dev/nvidiaN; -1 if unknown
  Locality locality;
  std::vector<PciLink> pci_path;  // its own link first, and that of the root port last
};

// One port of a verbs device.
struct RdmaPort {
  std::string device;
  int port = 1;
  Fabric fabric = Fabric::off;  // efa, ib or roce; off for any other kind
  bool down = false;            // known to be down
  double rate_gbps = 0;         // 0 if unknown
  std::string pci;
  std::vector<std::string> net_devices;  // over this port, the direct one first
  Locality locality;
  bool soft_roce = false;
  std::string pci_id;               // "15b3:1021"
  double pci_gbps = 0;              // of the card's PCI link; 0 if unknown
  std::string subnet;               // what tells one InfiniBand subnet from another; empty if unknown
  std::string physical_function;    // the PCI address, if sysfs shows this to be a virtual function
  bool manages_switches = false;    // its vital product data say that it leads to NVSwitches
  bool was_in_use = false;          // it is down, and its counters show that it has carried data
  std::vector<PciLink> pci_path;    // as for a GPU
  std::vector<int> partition_keys;  // InfiniBand's, in the order of the port's table
  RailCounters recent;              // how they rose in about the last hour; only the daemon knows

  std::string name() const { return device + ':' + std::to_string(port); }
};

struct NetDevice {
  std::string name;
  bool down = false;
  bool primary = false;  // traffic of the node's own address leaves through it; in a file, a guess
  bool loopback = false;
  std::vector<std::string> addresses;  // "10.0.0.5/24", the preferred one first
  std::string pci;                     // of the card, also for a VLAN or bond above it
  std::string pci_id;                  // "1d0f:ec20"
  Locality locality;
  bool default_route = false;  // the best one leaves through it
  // Those of `addresses` that have a label, or that the kernel lists after another of their family. UCX's tcp
  // transport listens on none of them.
  std::vector<std::string> later_addresses;
  std::vector<PciLink> pci_path;  // as for a GPU
};

// The function through which a data-direct card reaches GPU memory. It sits beside the GPU, and the card's
// network function elsewhere.
struct DmaFunction {
  std::string pci;
  Locality locality;
  std::vector<std::string> verbs_devices;  // of its card; none if unknown
};

// The address by which other nodes reach this one.
struct NodeAddress {
  std::string address;         // "10.0.0.5"; empty if nothing tells
  std::string device;          // that its traffic leaves by; the address itself may be on another, such as lo
  std::string reason;          // for people
  bool is_from_slurm = false;  // slurm.conf tells it
  bool lookup_timed_out = false;  // of the names in slurm.conf
};

// What slurm.conf says that the node has; 0 where it does not tell.
struct SlurmNodeSize {
  std::int64_t cpus = 0;
  std::uint64_t memory_bytes = 0;  // for jobs
};

struct Inventory {
  bool recorded = false;      // from a file, which tells no addresses
  std::string instance_type;  // from DMI; empty outside EC2
  std::vector<Core> cores;    // in hwloc's logical order, which is Slurm's
  std::vector<NumaNode> numa_nodes;
  std::vector<Gpu> gpus;                     // NVIDIA's, in PCI order
  std::vector<Locality> other_accelerators;  // which no worker gets, but beside which the fabric's cards sit
  std::vector<RdmaPort> rdma_ports;
  std::vector<NetDevice> net_devices;
  NodeAddress node_address;
  std::vector<DmaFunction> dma_functions;
  std::vector<std::string> driverless_efas;  // PCI addresses of EFAs that have no verbs device
  std::string hardware_stamp;                // changes when CPUs, devices or huge pages come or go
  SlurmNodeSize slurm_size;
};

void to_json(Json& json, const NodeAddress& address);
void from_json(const Json& json, NodeAddress& address);
void to_json(Json& json, const Inventory& inventory);
void from_json(const Json& json, Inventory& inventory);

}  // namespace presto
