#include "helperd/daemon/port_history.hpp"

#include <algorithm>

#include "common/system/counter_files.hpp"

namespace presto {

RailCounters PortHistory::add(const std::string& rail, const RailCounters& now) {
  constexpr std::int64_t minute = 60;
  constexpr std::int64_t hour = 3600;
  std::deque<RailCounters>& kept = readings_[rail];
  // An admin who has mended a link clears its counters.
  const auto has_fallen = [&](const auto& earlier) {
    return !now.errors.contains(earlier.first) || now.errors.at(earlier.first) < earlier.second;
  };
  if (!kept.empty() &&
      (kept.back().errors.size() != now.errors.size() || std::ranges::any_of(kept.back().errors, has_fallen)))
    kept.clear();
  if (kept.empty() || now.seconds - kept.back().seconds >= minute) kept.push_back(now);
  while (kept.size() > 1 && now.seconds - kept[1].seconds >= hour) kept.pop_front();
  return now - kept.front();
}

void PortHistory::follow(Inventory& inventory) {
  for (RdmaPort& port : inventory.rdma_ports) port.recent = add(port.name(), read_rail_counters(port.name()));
}

}  // namespace presto
