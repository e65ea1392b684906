#pragma once

#include <string>

#include "common/base/environment.hpp"

namespace presto {

// The variables that the file sets when bash reads it, as velox-testing's worker.env needs. Throws Refusal.
Environment read_env_file(const std::string& path);

}  // namespace presto
