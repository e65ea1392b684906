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

PRESTO_JSON_FIELDS(RailCounters, received_bytes, sent_bytes, received_packets, sent_packets)

}  // namespace presto
