#pragma once

#include <string>
#include <vector>

#include "common/model/worker.hpp"

namespace presto {

// A heading and a line per worker, with further lines where it has many rails. Each ends in a newline.
// Columns that no worker fills are left out.
std::string render_plan_table(const std::vector<Worker>& workers);

// The table as --presto-verbose prints it: each line begins "presto:".
std::string render_placement(const std::vector<Worker>& workers);

// After an empty line, a table of the ports and why each is left out; nothing if there are none.
std::string render_left_out(const std::vector<LeftOutPort>& ports);

// "12.5 GiB"
std::string describe_memory(std::uint64_t bytes);

}  // namespace presto
