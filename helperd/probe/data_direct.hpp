#pragma once

namespace presto {

// Prints a line for each data-direct verbs device: its name, and the sysfs path of its DMA function. False if
// the system's rdma-core cannot tell.
bool print_data_direct_paths();

}  // namespace presto
