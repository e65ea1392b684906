#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/deadline.hpp"
#include "common/base/environment.hpp"

namespace presto {

// What a program on the PATH prints, errors included, whatever its exit status. Nothing if it cannot be
// started or outlasts the deadline, at which it is killed.
std::optional<std::string> program_output(std::vector<std::string> words, const Deadline& deadline,
                                          const Environment& added = {});

}  // namespace presto
