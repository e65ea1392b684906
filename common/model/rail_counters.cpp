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
  RailCounters rise{counter_rise(after.received_bytes, before.received_bytes),
                    counter_rise(after.sent_bytes, before.sent_bytes),
                    counter_rise(after.received_packets, before.received_packets),
                    counter_rise(after.sent_packets, before.sent_packets)};
  for (const auto& [name, count] : after.errors) {
    if (before.errors.contains(name) && count > before.errors.at(name))
      rise.errors[name] = count - before.errors.at(name);
  }
  rise.seconds = after.seconds - before.seconds;
  return rise;
}

void to_json(Json& json, const RailCounters& counters) {
  json = {{"received_bytes", counters.received_bytes},
          {"sent_bytes", counters.sent_bytes},
          {"received_packets", counters.received_packets},
          {"sent_packets", counters.sent_packets}};
  if (!counters.errors.empty()) json.update({{"errors", counters.errors}, {"seconds", counters.seconds}});
}

void from_json(const Json& json, RailCounters& value) {
  PRESTO_JSON_READ_FIELD(received_bytes)
  PRESTO_JSON_READ_FIELD(sent_bytes)
  PRESTO_JSON_READ_FIELD(received_packets)
  PRESTO_JSON_READ_FIELD(sent_packets)
  PRESTO_JSON_READ_FIELD(errors)
  PRESTO_JSON_READ_FIELD(seconds)
}

}  // namespace presto
