// The --set of `presto-slots cluster`: keys that beat the template's.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/environment.hpp"

namespace presto {

// Takes them to the workers' step, one a line.
inline constexpr const char* overrides_variable = "PRESTO_CONFIG_OVERRIDES";

struct ConfigOverride {
  std::string file;  // within the template
  std::string key;
  std::string value;  // empty: the template's line is taken out
};

using ConfigOverrides = std::vector<ConfigOverride>;

// KEY=VALUE, or FILE.properties:KEY=VALUE.
std::optional<ConfigOverride> parse_override(const std::string& setting);

// Throws Refusal.
ConfigOverrides overrides_in(const Environment& environment);

}  // namespace presto
