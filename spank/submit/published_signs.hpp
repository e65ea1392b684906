// srun's side of the signs that it and the nodes exchange. Slurm's pmi2 plugin keeps them.
#pragma once

#include <optional>
#include <string>

namespace presto {

// Does nothing where this Slurm keeps no signs.
void show_to_nodes(const char* sign);

// Nothing where this Slurm does not tell, or before srun has loaded the pmi2 plugin.
std::optional<bool> is_shown(const std::string& sign);

// Empty if it is not shown.
std::string value_of_sign(const std::string& sign);

}  // namespace presto
