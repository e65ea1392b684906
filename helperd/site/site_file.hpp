// Reads helperd.toml.
#pragma once

#include <string>
#include <string_view>

#include "common/base/product.hpp"
#include "common/model/site.hpp"

namespace presto {

inline constexpr std::size_t max_site_file_bytes = 65536;

// An empty path means default_site_file, whose absence gives the defaults. Throws Refusal.
Site load_site(const std::string& path);

// `path` only names the file in findings. Throws Refusal, for the first fault in the file.
Site parse_site(std::string_view content, const std::string& path);

}  // namespace presto
