#include "common/model/plan.hpp"

#include "common/base/json.hpp"

namespace presto {

PRESTO_JSON_FIELDS(LeftOutPort, name, reason)

std::vector<std::string> distinct_addresses(const std::vector<Slot>& slots) {
  std::vector<std::string> addresses;
  for (const Slot& slot : slots) {
    if (!slot.address.empty() && std::ranges::count(addresses, slot.address) == 0)
      addresses.push_back(slot.address);
  }
  return addresses;
}

PRESTO_JSON_ROW(SlotGpu, pci, cuda_id, hidden, nvlink_domain)
PRESTO_JSON_ROW(Slot, index, cpus, numa_nodes, memory_bytes, gpu, rails, address, prefix_length,
                address_device, route_devices, why, http_port, soft_roce, host_staging, nvlink, extra_paths,
                keeps_to_route, partition_keys)

}  // namespace presto
