#include "common/model/rail_counters.hpp"

#include "common/base/json.hpp"

namespace presto {
namespace {

// A counter that fell was reset in between, so the difference is unknown.
std::optional<std::uint64_t> counter_rise(std::optional<std::uint64_t> after,
                                          std::optional<std::uint64_t> before) {
  if (!after || !before || *after < *before) return std::nullopt;
  return *after - *before;
}

}  // namespace

RailCounters operator-(const RailCounters& after, const RailCounters& before) {
  return {counter_rise(after.received_bytes, before.received_bytes),
          counter_rise(after.sent_bytes, before.sent_bytes),
          counter_rise(after.received_packets, before.received_packets),
          counter_rise(after.sent_packets, before.sent_packets)};
}

ErrorCounts rise_of(const ErrorCounts& after, const ErrorCounts& before) {
  ErrorCounts rise;
  for (const auto& [name, count] : after) {
    if (before.contains(name) && count > before.at(name)) rise[name] = count - before.at(name);
  }
  return rise;
}

PRESTO_JSON_FIELDS(ErrorRise, counts, seconds)
PRESTO_JSON_FIELDS(RailCounters, received_bytes, sent_bytes, received_packets, sent_packets)

}  // namespace presto
