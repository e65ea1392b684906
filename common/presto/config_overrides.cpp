#include "common/presto/config_overrides.hpp"

#include <algorithm>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/presto/main_files.hpp"

namespace presto {

std::optional<ConfigOverride> parse_override(const std::string& setting) {
  const std::size_t equals = setting.find('=');
  if (equals == std::string::npos || setting.find_first_of("\r\n") != std::string::npos) return std::nullopt;
  const std::string name(trim(std::string_view(setting).substr(0, equals)));
  const std::size_t colon = name.rfind(':');
  const std::string key = name.substr(colon + 1);
  const std::string file = colon == std::string::npos ? MainFiles::file_of(key) : name.substr(0, colon);
  const bool is_plain = std::ranges::all_of(
      key, [](char c) { return c > ' ' && c <= '~' && c != '\\' && c != '#' && c != '!'; });
  if (key.empty() || !is_plain || !file.ends_with(".properties") || setting.ends_with('\\'))
    return std::nullopt;
  return ConfigOverride{file, key, std::string(trim(std::string_view(setting).substr(equals + 1)))};
}

ConfigOverrides overrides_in(const Environment& environment) {
  ConfigOverrides overrides;
  for (const std::string& line : split(value_of(environment, overrides_variable), '\n')) {
    const auto parsed = parse_override(line);
    if (!parsed) {
      throw Refusal(make_finding(Code::template_syntax,
                                 text("a line of {} is not KEY=VALUE", overrides_variable),
                                 "Unset it, and give --set to presto-slots cluster."));
    }
    overrides.push_back(*parsed);
  }
  return overrides;
}

}  // namespace presto
