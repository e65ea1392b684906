#include "common/model/plugin_settings.hpp"

#include "common/base/format.hpp"
#include "common/base/strings.hpp"

namespace presto {
namespace {

// A default number of workers would set the task count of a step that did not ask for one.
bool can_be_site_default(const Option& option) {
  return std::string_view(option.name) != "workers";
}

std::string known_argument_names() {
  std::vector<std::string> names{"socket", "whole-nodes"};
  for (const Option& option : options()) {
    if (can_be_site_default(option)) names.emplace_back(option.name);
  }
  return join(names, ", ");
}

// Returns what the value should have been, or nothing if it is fine.
std::string store_setting(PluginSettings& settings, const std::string& name, const std::string& value) {
  if (name == "socket") {
    settings.socket = value;
    return value.starts_with('/') ? "" : "an absolute path";
  }
  if (name == "whole-nodes") {
    settings.whole_nodes = value == "yes";
    return value == "yes" || value == "no" ? "" : "yes or no";
  }
  for (const Option& option : options()) {
    if (name != option.name || !can_be_site_default(option)) continue;
    settings.defaults[name] = value;
    Request scratch;
    return option.store(scratch, value);
  }
  return "NAME=VALUE with a name among " + known_argument_names();
}

}  // namespace

PluginSettings parse_plugin_settings(const std::vector<std::string>& arguments) {
  constexpr std::string_view prefix = "presto-";
  PluginSettings settings;
  for (const std::string& argument : arguments) {
    const std::size_t equals = argument.find('=');
    std::string name = argument.substr(0, equals);
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
    const std::string expected =
        store_setting(settings, name, equals == std::string::npos ? "" : argument.substr(equals + 1));
    if (expected.empty()) continue;
    throw Refusal(make_finding(Code::plugstack_invalid,
                               text("the plugin's line in plugstack.conf has a bad argument '{}'", argument),
                               text("Ask the admin to give {}.", expected)));
  }
  return settings;
}

}  // namespace presto
