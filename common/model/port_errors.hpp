// The counters by which a port shows trouble, and how much of it is too much.
#pragma once

#include <optional>
#include <span>

#include "common/model/finding.hpp"
#include "common/model/rail_counters.hpp"

namespace presto {

struct ErrorCounter {
  const char* folder;  // below the port's in sysfs
  const char* name;
  std::uint64_t per_hour;         // from this many on, the port is named
  std::uint64_t per_packets = 0;  // and only if there is one for so many packets
  bool is_link_loss = false;
};

std::span<const ErrorCounter> error_counters();

enum class Period { lately, proof, run };

// `rise` is the difference of two readings, so what a port counted long ago does not matter.
std::optional<Finding> judge_port_errors(const std::string& rail, const RailCounters& rise, Period period);

}  // namespace presto
