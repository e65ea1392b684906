// How each engine reads the value of a key: as a size, a count, a time or a switch.
#pragma once

#include <string>

#include "common/base/environment.hpp"
#include "common/presto/properties.hpp"

namespace presto {

// Rewrites each value that has one meaning into the form that `engine` reads, such as 4G into 4GB. Any other
// value that it would reject is an error. `path` is for findings.
Findings settle_values(Properties& config, Engine engine, const std::string& path,
                       const Environment& variables);

// presto_server puts a variable in the place of a value that is wholly ${NAME}. An unknown one stays.
std::string as_server_reads(const std::string& value, const Environment& variables);

}  // namespace presto
