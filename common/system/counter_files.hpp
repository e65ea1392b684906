#pragma once

#include <string>

#include "common/model/rail_counters.hpp"

namespace presto {

// `rail` is "device:port".
RailCounters read_rail_counters(const std::string& rail);

}  // namespace presto
