#pragma once

#include <optional>
#include <string_view>

namespace presto {

// "1.5GB" as Presto writes a size, "512m" as the JVM does, or a number of bytes.
std::optional<double> megabytes_in(std::string_view size);

// Digits with at most one point among them.
std::optional<double> parse_decimal(std::string_view number);

}  // namespace presto
