#pragma once

#include <cstdint>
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

void to_json(Json& json, const RailCounters& counters);
void from_json(const Json& json, RailCounters& counters);

}  // namespace presto
