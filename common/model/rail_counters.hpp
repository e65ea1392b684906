#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "common/base/json_fwd.hpp"

namespace presto {

// A verbs port's hardware counters. They cover the whole device, and a device may lack any of them.
struct RailCounters {
  std::optional<std::uint64_t> received_bytes;
  std::optional<std::uint64_t> sent_bytes;
  std::optional<std::uint64_t> received_packets;
  std::optional<std::uint64_t> sent_packets;
};

// Setting up connections and keeping them alive moves some packets even where no data goes.
inline constexpr std::uint64_t idle_below_bytes = std::uint64_t{256} * 1024;
inline constexpr std::uint64_t idle_below_packets = 256;

RailCounters operator-(const RailCounters& after, const RailCounters& before);

// A port's counters of errors, by their names in sysfs, with the counters of packets that they are set
// against.
using ErrorCounts = std::map<std::string, std::uint64_t>;

// Those that rose, and by how much.
ErrorCounts rise_of(const ErrorCounts& after, const ErrorCounts& before);

struct ErrorRise {
  ErrorCounts counts;
  std::int64_t seconds = 0;
};

void to_json(Json& json, const ErrorRise& rise);
void from_json(const Json& json, ErrorRise& rise);
void to_json(Json& json, const RailCounters& counters);
void from_json(const Json& json, RailCounters& counters);

}  // namespace presto
