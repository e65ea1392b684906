// Whether the InfiniBand ports of a step's workers are in one partition.
#pragma once

#include <vector>

#include "common/step/node_report.hpp"

namespace presto {

// An error for workers that share no partition with the others, and a warning where UCX would take another
// key than theirs. Ports whose keys are unknown are not judged.
Findings compare_partitions(const std::vector<const NodeReport*>& reports);

}  // namespace presto
