#pragma once

#include <fnmatch.h>

#include <algorithm>

#include "common/model/inventory.hpp"
#include "common/model/site.hpp"

namespace presto {

// Whether one of a site's patterns matches any of a device's names.
inline bool is_listed(const std::vector<std::string>& patterns, std::initializer_list<std::string> names) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return std::ranges::any_of(names, [&](const std::string& name) {
      return !name.empty() && ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
    });
  });
}

inline bool is_listed(const std::vector<std::string>& patterns, const RdmaPort& port) {
  return !patterns.empty() && is_listed(patterns, {port.name(), port.device, port.pci});
}

inline bool site_ignores(const Site& site, std::initializer_list<std::string> names) {
  return is_listed(site.ignored_devices, names);
}

}  // namespace presto
