// The TCP connection over which the two hosts of `presto-slots fabric` talk, in the place of Slurm's
// exchange.
#pragma once

#include <string>
#include <vector>

#include "common/system/line_channel.hpp"

namespace presto {

// Numeric. Throws BadUsage.
std::vector<std::string> addresses_of_host(const std::string& host);

// Either host may come first. These throw Refusal.
LineChannel await_other_host(int port, const Deadline& deadline);
LineChannel call_other_host(const std::vector<std::string>& addresses, int port, const Deadline& deadline);

// Sends a line, and gives the other host's.
std::string swap_lines(LineChannel& other, const std::string& ours, const Deadline& deadline);

}  // namespace presto
