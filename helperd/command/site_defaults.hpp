#pragma once

#include "common/model/options.hpp"

namespace presto {

// The defaults on the plugin's line in plugstack.conf, as srun applies them. A host or container without
// slurm.conf has none. Those that cannot be read are left out with a warning, and not refused: a health check
// that failed for a slip in that line would drain every node.
OptionValues read_site_defaults();

}  // namespace presto
