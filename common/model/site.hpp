#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/base/json_fwd.hpp"

namespace presto {

// Names and values. As an override, an empty value takes the name out.
using Settings = std::map<std::string, std::string>;

struct UcxPolicy {
  std::string version;  // the only release allowed, such as "1.22" or "1.22.0"; empty: any that is new enough
  std::string prefix;   // the libraries must lie below it; empty: anywhere
};

// What an admin set in helperd.toml. The defaults need no file.
struct Site {
  int first_port = 10000;
  int last_port = 32767;                      // Linux hands out ephemeral ports from 32768
  std::vector<std::string> ignored_devices;   // shell patterns, matched against names and PCI addresses
  std::vector<std::string> fabric_devices;    // likewise: the fabric's ports; empty: the planner chooses
  std::map<std::string, int> expected_rails;  // by fabric name; beats what the instance type implies
  UcxPolicy ucx;
  std::map<std::string, Settings> ucx_profiles;  // overrides, by the layer names of worker/ucx_profile.hpp
  std::map<std::string, Settings> presto_keys;   // overrides, by the layer names of presto/config_keys.hpp
};

void to_json(Json& json, const UcxPolicy& policy);
void from_json(const Json& json, UcxPolicy& policy);
void to_json(Json& json, const Site& site);
void from_json(const Json& json, Site& site);

}  // namespace presto
