// Option values, which a user chooses and slurmstepd reads as root. An input is lines of NAME=VALUE.
#include "common/base/strings.hpp"
#include "common/model/plugin_settings.hpp"
#include "common/model/ports.hpp"
#include "tests/fuzz/fuzz_target.hpp"

namespace presto {
namespace {

void check_request(const Request& request, const OptionValues& values) {
  INVARIANT(request.workers >= 0 && request.workers <= max_workers_per_node);
  INVARIANT((request.workers > 0) == values.contains("workers"));
  INVARIANT(request.timeout.count() > 0);
  if (request.base_port) {
    INVARIANT(request.base_port >= lowest_port);
    INVARIANT(*request.base_port + port_stride * (request.workers - 1) + ucx_port_offset <= highest_port);
  }
  // Names become parts of paths in sysfs, and nothing that was typed is dropped.
  std::vector<std::string> slots;
  for (const std::vector<std::string>& rails : request.rails) {
    for (const std::string& rail : rails) INVARIANT(!rail.empty() && rail.find('/') == std::string::npos);
    slots.push_back(join(rails, "+"));
  }
  INVARIANT(!values.contains("rails") || join(slots, ",") == values.at("rails"));
  INVARIANT(!values.contains("address") || join(request.addresses, ",") == values.at("address"));
  INVARIANT(request.workers == 0 || slots.size() <= 1 || std::ssize(slots) == request.workers);
  // It becomes a line of a properties file.
  INVARIANT(request.coordinator.find_first_of("\r\n\\ ") == std::string::npos);
}

bool fuzz_request(const OptionValues& values) {
  try {
    check_request(parse_request(values), values);
    return true;
  } catch (const Refusal& refusal) {
    INVARIANT(!refusal.finding().fix.empty());
    check_printable(refusal.finding());
    return false;
  }
}

// A site's default that plugstack.conf accepts can conflict with another, but is never invalid in a step.
bool fuzz_plugstack_line(const std::vector<std::string>& arguments) {
  PluginSettings settings;
  try {
    settings = parse_plugin_settings(arguments);
  } catch (const Refusal& refusal) {
    check_printable(refusal.finding());
    return false;
  }
  INVARIANT(!settings.defaults.contains("workers"));
  try {
    parse_request(settings.defaults);
  } catch (const Refusal& refusal) {
    INVARIANT(refusal.finding().code == Code::option_conflict);
  }
  return true;
}

void fuzz_id_set(std::string_view list) {
  if (const auto ids = IdSet::parse(list)) INVARIANT(IdSet::parse(ids->str()) == ids);
}

}  // namespace

bool fuzz_one(std::string_view input) {
  const std::vector<std::string> lines = split(trim(input), '\n');
  OptionValues values;
  for (const std::string& line : lines) {
    const std::size_t equals = line.find('=');
    values[line.substr(0, equals)] = equals == std::string::npos ? "" : line.substr(equals + 1);
  }
  if (!values.empty()) fuzz_id_set(values.begin()->second);
  const bool is_plugstack_line = fuzz_plugstack_line(lines);
  return fuzz_request(values) || is_plugstack_line;
}

}  // namespace presto
