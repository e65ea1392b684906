// How each engine reads the value of a key: as a size, a count, a time or a switch.
#pragma once

#include <string>

#include "common/presto/properties.hpp"

namespace presto {

// Rewrites each value that has one meaning into the form that `engine` reads, such as 4G into 4GB. Any other
// value that it would reject is an error. `path` is for findings.
Findings settle_values(Properties& config, Engine engine, const std::string& path);

}  // namespace presto
