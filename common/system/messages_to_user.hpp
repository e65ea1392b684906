#pragma once

#include <string_view>

#include "common/model/finding.hpp"

namespace presto {

// Both write to standard error in one call, so that the lines of several tasks do not mix.
void print_findings(const Findings& findings);  // merged
void print_message(std::string_view lines);

}  // namespace presto
