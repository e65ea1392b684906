#include "common/record/traffic.hpp"

#include <algorithm>

namespace presto {

void TrafficLog::watch(const std::string& device, bool is_rail, const RailCounters& now) {
  if (std::ranges::count(traffic_.devices, device, &DeviceTraffic::device) > 0) return;
  const std::vector<std::uint64_t> zeros(traffic_.milliseconds.size());
  const char* unit = now.received_bytes ? "bytes" : (now.received_packets ? "packets" : "");
  traffic_.devices.push_back({device, is_rail, unit, zeros, zeros});
  previous_.push_back(now);
}

void TrafficLog::add(std::chrono::milliseconds since_start, const std::vector<RailCounters>& readings) {
  std::vector<std::uint64_t>& times = traffic_.milliseconds;
  if (times.size() == max_traffic_points) drop_every_second_point();
  // The last point follows the readings until it is far enough from the one before it.
  const bool appends = times.size() < 2 || times.back() - times[times.size() - 2] >= spacing_ms_;
  const auto raise = [&](std::vector<std::uint64_t>& totals, std::uint64_t rise) {
    if (appends) totals.push_back(totals.back());
    totals.back() += rise;
  };
  raise(times, static_cast<std::uint64_t>(since_start.count()) - times.back());
  for (std::size_t i = 0; i < previous_.size(); ++i) {
    DeviceTraffic& device = traffic_.devices[i];
    const RailCounters rise = readings.at(i) - previous_[i];
    const bool in_bytes = device.unit == "bytes";
    raise(device.received, (in_bytes ? rise.received_bytes : rise.received_packets).value_or(0));
    raise(device.sent, (in_bytes ? rise.sent_bytes : rise.sent_packets).value_or(0));
    if (in_bytes ? readings[i].received_bytes : readings[i].received_packets) previous_[i] = readings[i];
  }
}

void TrafficLog::drop_every_second_point() {
  const auto thin = [](std::vector<std::uint64_t>& values) {
    const std::uint64_t last = values.back();
    for (std::size_t i = 0; 2 * i < values.size(); ++i) values[i] = values[2 * i];
    values.resize(values.size() / 2);
    values.push_back(last);
  };
  thin(traffic_.milliseconds);
  for (DeviceTraffic& device : traffic_.devices) {
    thin(device.received);
    thin(device.sent);
  }
  spacing_ms_ = traffic_.milliseconds.back() / traffic_.milliseconds.size();
}

void GpuUse::add(std::uint64_t since_start_ms, std::uint32_t percent, std::uint32_t mib) {
  constexpr std::size_t max_spans = 60;
  for (; since_start_ms / span_ms >= max_spans; span_ms *= 2) {
    busy_percent.resize(max_spans, percent);
    memory_mib.resize(max_spans, mib);
    for (std::size_t i = 0; i < max_spans / 2; ++i) {
      busy_percent[i] = (busy_percent[2 * i] + busy_percent[2 * i + 1] + (i % 2 == 0 ? 0 : 1)) / 2;
      memory_mib[i] = std::max(memory_mib[2 * i], memory_mib[2 * i + 1]);
    }
    busy_percent.resize(max_spans / 2);
    memory_mib.resize(max_spans / 2);
  }
  if (const std::size_t spans = since_start_ms / span_ms + 1; spans > busy_percent.size()) {
    busy_percent.resize(spans, percent);
    memory_mib.resize(spans, mib);
    samples_in_last_span = percent_sum_of_last_span = 0;
  }
  ++samples;
  percent_sum_of_last_span += percent;
  busy_percent.back() = percent_sum_of_last_span / ++samples_in_last_span;
  memory_mib.back() = std::max(memory_mib.back(), mib);
}

}  // namespace presto
