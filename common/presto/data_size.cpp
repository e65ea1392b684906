#include "common/presto/data_size.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <string>

#include "common/base/strings.hpp"

namespace presto {

std::optional<double> parse_decimal(std::string_view number) {
  if (number.find_first_not_of("0123456789.") != std::string_view::npos) return std::nullopt;
  const std::vector<std::string> parts = split(number, '.');
  if (parts.empty() || parts.size() > 2 || !parse_integer(parts[0])) return std::nullopt;
  const std::string thousandths = ((parts.size() > 1 ? parts[1] : "") + "000").substr(0, 3);
  return static_cast<double>(*parse_integer(parts[0])) +
         static_cast<double>(*parse_integer(thousandths)) / 1000;
}

std::optional<double> megabytes_in(std::string_view size) {
  const std::size_t digits = std::min(size.find_first_not_of("0123456789."), size.size());
  const auto amount = parse_decimal(size.substr(0, digits));
  std::string unit(trim(size.substr(digits)));
  std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return std::tolower(c); });
  if (unit.ends_with('b')) unit.pop_back();
  const std::size_t power = unit.empty() ? 0 : std::string_view(" kmgtp").find(unit[0]);
  if (!amount || unit.size() > 1 || power == std::string_view::npos) return std::nullopt;
  return std::ldexp(*amount, static_cast<int>(power) * 10 - 20);
}

}  // namespace presto
