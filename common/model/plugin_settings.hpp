#pragma once

#include <string>
#include <vector>

#include "common/base/product.hpp"
#include "common/model/options.hpp"

namespace presto {

// The arguments of the plugin's line in plugstack.conf.
struct PluginSettings {
  OptionValues defaults;  // for a step that gives any of our options
  std::string socket{default_socket_path};
  bool whole_nodes = true;  // whether --presto-workers alone asks for them
};

// Throws Refusal.
PluginSettings parse_plugin_settings(const std::vector<std::string>& arguments);

}  // namespace presto
