// What the record says of one worker, as values and in words. Nothing, or "unknown", where it does not say.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "helperd/slots/report/stored_run.hpp"

namespace presto {

inline constexpr const char* unknown_fact = "unknown";

// Of its connections to other nodes, sorted.
std::optional<std::vector<std::string>> transports_of(const RunWorker& worker);
std::optional<std::vector<std::string>> devices_of(const RunWorker& worker);

// From 0 to 1. Below `least_local_share` the memory counts as far.
inline constexpr double least_local_share = 0.8;
std::optional<double> local_memory_share(const RunWorker& worker);

std::optional<double> gpu_busy_share(const RunWorker& worker);
std::optional<std::uint64_t> gpu_peak_memory_bytes(const RunWorker& worker);

struct RailLoad {
  const NodeRecord* node = nullptr;
  const DeviceTraffic* rail = nullptr;
  double of_median = 1;  // what it carried for each of its workers, over the median of all rails
  bool is_underused = false;
};

// The farthest from the median first. Empty if the median rail carried nothing.
std::vector<RailLoad> rail_loads(const StoredRun& run);

// Without the tcp on which every connection starts out: "srd", "tcp" or "none".
std::string describe_transports(const RunWorker& worker);
std::string describe_large_messages(const RunWorker& worker);  // "rdma" or "cuda: staged, host: rdma"
std::string describe_ucx_library(const RunWorker& worker);
std::string describe_ending(const RunWorker& worker);  // "exit 0", "signal 9 (Killed)" or "running"

// UCX did not tell of it, and nothing else shows that its data took the way that the step asked for.
bool may_hide_fall_back(const StoredRun& run, const RunWorker& worker);

// The node still writes its record.
bool is_running(const NodeRecord& node);
// It tells how each worker ended, or will.
bool is_whole(const NodeRecord& node);

// The same for the workers, the largest group first. The ids are ascending.
using WorkerGroups = std::vector<std::pair<std::string, std::vector<int>>>;
WorkerGroups group_workers(const StoredRun& run, std::string (*describe)(const RunWorker&));

std::string describe_bytes(double bytes);                           // "1.5 GiB"
std::string describe_duration(std::uint64_t milliseconds);          // "2.5 s", "3 min 20 s"
std::string describe_seconds(double seconds);                       // "24.6 ms", "6.88 s", "200 s"
std::string describe_amount(double amount, std::string_view unit);  // "1.5 GiB", "70 packets"
std::string describe_share(double share);                           // "98%"

}  // namespace presto
