// A server's image that Apptainer runs, and not pyxis.
#pragma once

#include <string>
#include <vector>

#include "common/base/environment.hpp"

namespace presto {

// A .sif file, a sandbox folder, or an address that only Apptainer knows.
bool is_apptainer_image(const std::string& image);

// The words before a server's own. Takes from `environment` what would keep the job's variables from the
// server.
std::vector<std::string> apptainer_words(const std::string& image, const std::string& mounts, bool needs_gpus,
                                         Environment& environment);

}  // namespace presto
