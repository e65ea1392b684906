#pragma once

#include <string_view>

namespace presto {

inline constexpr std::string_view default_socket_path = "/run/spank-presto/helperd.sock";
inline constexpr std::string_view default_site_file = "/etc/spank-presto/helperd.toml";

std::string_view product_version();

}  // namespace presto
