#include "common/model/plan.hpp"

#include "common/base/json.hpp"

namespace presto {

PRESTO_JSON_FIELDS(LeftOutPort, name, reason)
PRESTO_JSON_FIELDS(SlotGpu, pci, cuda_id)
PRESTO_JSON_FIELDS(Slot, index, cpus, numa_nodes, memory_bytes, gpu, rails, address, prefix_length,
                   address_device, route_devices, why, http_port, soft_roce, host_staging)

}  // namespace presto
