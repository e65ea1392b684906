// Where the parts of this installation are. They find each other from their own place, under any prefix.
#pragma once

#include <string>

namespace presto {

// The prefix of the program or plugin that calls this.
std::string installation_prefix();
std::string installed_probe_path();
std::string installed_agent_path();
std::string installed_plugin_path();

}  // namespace presto
