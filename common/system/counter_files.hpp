#pragma once

#include <string>

#include "common/model/rail_counters.hpp"

namespace presto {

// `rail` is "device:port".
RailCounters read_rail_counters(const std::string& rail);

// In Gb/s; 0 if unknown.
double read_rail_rate(const std::string& rail);

}  // namespace presto
