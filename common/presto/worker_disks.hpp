// The folders outside the run folder that a worker writes to: those for spilling, the SSD cache and logs.
#pragma once

#include "common/base/environment.hpp"
#include "common/presto/main_files.hpp"

namespace presto {

// Gives a native worker SSD cache files of its own.
Findings separate_ssd_cache(MainFiles& files, const Worker& worker, bool shares_node);

// Whether the caller could make and write each folder on this node. Makes none.
Findings check_disks(const MainFiles& files);

Findings check_writes_into_template(const MainFiles& files);

}  // namespace presto
