#pragma once

#include <chrono>
#include <string>

#include "common/model/rail_counters.hpp"

namespace presto {

// A device may count a packet this much later.
inline constexpr std::chrono::milliseconds counter_lag{20};

// `rail` is "device:port".
RailCounters read_rail_traffic(const std::string& rail);

// With the errors too. Slower, as a card may have to ask its firmware for each counter.
RailCounters read_rail_counters(const std::string& rail);

bool is_rail_up(const std::string& rail);

// In Gb/s; 0 if unknown.
double read_rail_rate(const std::string& rail);

// Of a network interface in the caller's network namespace, whatever /sys shows.
RailCounters read_interface_counters(const std::string& interface);

}  // namespace presto
