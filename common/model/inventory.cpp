#include "common/model/inventory.hpp"

#include "common/base/json.hpp"

namespace presto {

PRESTO_JSON_FIELDS(Locality, numa_nodes, ancestors, bridges)
PRESTO_JSON_FIELDS(Core, cpus, numa_node)
PRESTO_JSON_FIELDS(NumaNode, id, socket, cpus, memory_bytes, ancestors, huge_page_bytes)
PRESTO_JSON_FIELDS(PciLink, device, lanes, best_lanes, gigatransfers, best_gigatransfers)
PRESTO_JSON_FIELDS(Gpu, pci, uuid, minor, locality, pci_path)
PRESTO_JSON_FIELDS(RdmaPort, device, port, fabric, down, rate_gbps, pci, net_devices, locality, soft_roce,
                   pci_id, pci_gbps, subnet, physical_function, manages_switches, was_in_use, pci_path,
                   partition_keys, recent)
PRESTO_JSON_FIELDS(NetDevice, name, down, primary, loopback, addresses, pci, pci_id, locality, default_route,
                   later_addresses, pci_path)
PRESTO_JSON_FIELDS(DmaFunction, pci, locality, verbs_devices)
PRESTO_JSON_FIELDS(NodeAddress, address, device, reason, is_from_slurm, lookup_timed_out)
PRESTO_JSON_FIELDS(SlurmNodeSize, cpus, memory_bytes)
PRESTO_JSON_FIELDS(Inventory, recorded, instance_type, cores, numa_nodes, gpus, rdma_ports, net_devices,
                   node_address, dma_functions, driverless_efas, hardware_stamp, other_accelerators,
                   slurm_size)

}  // namespace presto
