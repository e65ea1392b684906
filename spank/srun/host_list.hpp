#pragma once

#include <string>
#include <vector>

namespace presto {

// The names in one of Slurm's node lists, such as "gpu[1-3]", in its order.
std::vector<std::string> expand_host_list(const std::string& list);

}  // namespace presto
