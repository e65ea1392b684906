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
  // By their names in sysfs, where they were read. A difference has only those that rose.
  std::map<std::string, std::uint64_t> errors;
  std::int64_t seconds = 0;  // when they were read, by the steady clock
};

// Setting up connections and keeping them alive moves some packets even where no data goes.
inline constexpr std::uint64_t idle_below_bytes = std::uint64_t{256} * 1024;
inline constexpr std::uint64_t idle_below_packets = 256;

RailCounters operator-(const RailCounters& after, const RailCounters& before);

void to_json(Json& json, const RailCounters& counters);
void from_json(const Json& json, RailCounters& value);

}  // namespace presto
