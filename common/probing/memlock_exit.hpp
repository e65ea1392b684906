// UCX that cannot register its queues tries again for ever, or fails later in other words. So a probe ends at
// the first registration that the memlock limit stops, in a way that its session knows.
#pragma once

#include <optional>
#include <string>

#include "common/model/finding.hpp"

namespace presto {

bool memlock_is_limited();

// In the probe. It returns only if there is no limit, so that the fault must be another.
void exit_if_memlock_is_limited();

// In the session: the finding, if the probe ended so. `rails` is how many its worker has.
std::optional<Finding> explain_memlock_exit(std::optional<int> wait_status, const std::string& last_words,
                                            std::size_t rails);

}  // namespace presto
