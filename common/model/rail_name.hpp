#pragma once

#include <string>

#include "common/base/strings.hpp"

namespace presto {

inline constexpr const char* verbs_class_folder = "/sys/class/infiniband";

struct RailName {
  std::string device;
  int port = 1;

  std::string device_folder() const { return std::string(verbs_class_folder) + '/' + device; }
  std::string port_folder() const { return device_folder() + "/ports/" + std::to_string(port); }
};

// From "device:port", or "device" for its first port.
inline RailName parse_rail_name(const std::string& rail) {
  const std::size_t colon = rail.rfind(':');
  if (colon == std::string::npos) return {rail};
  return {rail.substr(0, colon), static_cast<int>(parse_integer(rail.substr(colon + 1)).value_or(1))};
}

}  // namespace presto
