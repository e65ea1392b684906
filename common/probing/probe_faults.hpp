// Words for a probe that has not answered.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "common/model/finding.hpp"

namespace presto {

// How long to wait for a GPU's probe to go. A node's go at once, and are waited for in turn.
inline constexpr std::chrono::seconds gpu_probe_patience{4};

bool memlock_is_limited();

// In the probe. UCX that cannot register its queues tries again for ever, or fails later in other words. So a
// probe ends at the first registration that the memlock limit stops, in a way that explain_probe_end() knows.
// This returns only if there is no limit, so that the fault must be another.
void exit_if_memlock_is_limited();

// `way_around` is a sentence on how to start without this probe, and `rails` how many its worker has.
Finding explain_probe_end(std::optional<int> wait_status, const std::string& last_words,
                          const std::string& doing, std::size_t rails, const char* way_around);
Finding explain_probe_hang(const std::string& doing, double seconds, const char* way_around);

}  // namespace presto
