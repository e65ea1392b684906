// A node's status for each kind of reader. No I/O.
#pragma once

#include <optional>
#include <string>

#include "common/protocol/messages.hpp"

namespace presto {

// Those about the daemon and those about its rails.
Findings status_findings(const StatusAnswer& status);

std::string status_as_text(const StatusAnswer& status, std::int64_t now);

// `status` is nothing where the daemon did not answer; `findings` then tell why.
std::string status_as_json(const std::optional<StatusAnswer>& status, const Findings& findings);
std::string status_as_metrics(const std::optional<StatusAnswer>& status, const Findings& findings);

// One word: "sound", "faulty", "unchecked", "down", "ignored" or "unusable".
std::string_view rail_condition(const StatusAnswer& status, const RdmaPort& port);

std::size_t leased_block_count(const StatusAnswer& status);

}  // namespace presto
