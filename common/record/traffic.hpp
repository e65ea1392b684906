// A node's counters and a GPU's use over time, in a bounded number of points.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "common/model/rail_counters.hpp"

namespace presto {

inline constexpr std::size_t max_traffic_points = 120;

struct DeviceTraffic {
  std::string device;
  bool is_rail = false;  // a verbs port, and not a network interface
  std::string unit;      // "bytes"; "packets" where it counts no bytes; empty where it counts nothing
  std::vector<std::uint64_t> received;  // since the start, at each of Traffic::milliseconds
  std::vector<std::uint64_t> sent;

  std::uint64_t total_received() const { return received.empty() ? 0 : received.back(); }
  std::uint64_t total_sent() const { return sent.empty() ? 0 : sent.back(); }
};

struct Traffic {
  std::vector<std::uint64_t> milliseconds;  // since the workers started
  std::vector<DeviceTraffic> devices;
};

// Collects readings. When the points run out, every second one is dropped; the totals stay exact.
class TrafficLog {
 public:
  void watch(const std::string& device, bool is_rail, const RailCounters& now);

  // One reading for each of traffic().devices, in that order.
  void add(std::chrono::milliseconds since_start, const std::vector<RailCounters>& readings);

  const Traffic& traffic() const { return traffic_; }

 private:
  void drop_every_second_point();

  Traffic traffic_{.milliseconds = {0}};
  std::vector<RailCounters> previous_;
  std::uint64_t spacing_ms_ = 0;
};

// How busy and how full a GPU was, in equal spans of time.
struct GpuUse {
  std::uint64_t span_ms = 3000;
  std::vector<std::uint32_t> busy_percent;  // the mean of each span
  std::vector<std::uint32_t> memory_mib;    // the peak of each span
  std::uint32_t samples = 0;
  std::uint32_t samples_in_last_span = 0;
  std::uint32_t percent_sum_of_last_span = 0;

  // When the spans run out, each two become one. A span without a sample takes the next.
  void add(std::uint64_t since_start_ms, std::uint32_t percent, std::uint32_t mib);
};

}  // namespace presto
