#include "helperd/command/command.hpp"

#include <unistd.h>

#include <cerrno>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/descriptor.hpp"
#include "helperd/command/site_defaults.hpp"
#include "helperd/site/site_file.hpp"

namespace presto {
namespace {

std::vector<Command>& command_list() {
  static std::vector<Command> commands;
  return commands;
}

}  // namespace

std::string Invocation::get(const std::string& name, std::string_view otherwise) const {
  return has(name) ? values.at(name) : std::string(otherwise);
}

std::optional<int> Invocation::integer(const std::string& name, int lowest, int highest) const {
  if (!has(name)) return std::nullopt;
  const auto value = parse_integer(get(name));
  if (!value || *value < lowest || *value > highest) {
    refuse_usage(text("--{} cannot be '{}'", name, get(name)),
                 text("Give a whole number from {} to {}.", lowest, highest));
  }
  return static_cast<int>(*value);
}

Request Invocation::request() const {
  static const OptionValues site_defaults = read_site_defaults();
  OptionValues typed = values;
  OptionValues defaults = site_defaults;
  // A command's own --port or --timeout is not srun's. The engine bears on every command, as it decides the
  // defaults of the fabric and the GPUs.
  const auto is_foreign = [&](const auto& option) {
    return option.first != "engine" && std::ranges::count(request_options, option.first) == 0;
  };
  std::erase_if(typed, is_foreign);
  std::erase_if(defaults, is_foreign);
  return as_usage([&] { return parse_request(typed, defaults); });
}

Site Invocation::site() const {
  if (!has("config")) return load_site("");
  if (get("config").empty()) refuse_usage("--config is empty", "Give the path of a file.");
  return as_usage([&] { return load_site(get("config")); });
}

std::vector<std::string> all_request_options() {
  std::vector<std::string> names;
  for (const Option& option : options()) names.emplace_back(option.name);
  return names;
}

void refuse_usage(std::string message, std::string fix) {
  throw BadUsage(make_finding(Code::option_invalid, std::move(message), std::move(fix)));
}

void print_output(std::string_view output) {
  if (write_all(STDOUT_FILENO, output)) return;
  throw Refusal(make_finding(Code::output_failed, "cannot write the output: " + describe_errno(errno),
                             "Send it to a place that can take it."));
}

CommandRegistration::CommandRegistration(Command command) {
  std::vector<Command>& commands = command_list();
  const auto later = std::find_if(commands.begin(), commands.end(),
                                  [&](const Command& other) { return other.name > command.name; });
  commands.insert(later, std::move(command));
}

const std::vector<Command>& registered_commands() {
  return command_list();
}

}  // namespace presto
