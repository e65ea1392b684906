#pragma once

#include "common/placement/fabric_ports.hpp"

namespace presto {

// Takes the likeliest kind among `candidates` for the fabric, and judges each of `all` against it. With
// `is_automatic`, the ports of other link layers were rivals too, and doubt about them is told.
void keep_likeliest_ports(FabricPorts& choice, const Inventory& inventory,
                          const std::vector<PortEvidence>& all, const PortList& candidates,
                          bool is_automatic);

}  // namespace presto
