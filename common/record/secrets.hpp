// Keeps passwords and keys out of records and reports.
#pragma once

#include <string>
#include <string_view>

namespace presto {

inline constexpr std::string_view hidden_value = "(hidden)";

// The value of a variable or config key, or hidden_value if its name or its form suggests a secret.
std::string unless_secret(std::string_view name, std::string_view value);

// An image's path or address without its password and query.
std::string without_credentials(std::string address);

}  // namespace presto
