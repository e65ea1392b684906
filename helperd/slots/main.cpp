#include <CLI/CLI.hpp>

#include "common/base/format.hpp"
#include "common/base/product.hpp"
#include "common/base/strings.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/command/command.hpp"

namespace presto {
namespace {

void add_argument(CLI::App& parser, const Argument& argument, const std::string& spellings,
                  Invocation& invocation) {
  const auto store = [&invocation, name = argument.name](const std::string& value) {
    invocation.values[name] = value;
  };
  if (argument.repeats) {
    parser.add_option(spellings, invocation.lists[argument.name], argument.help)
        ->type_name(argument.value)
        ->allow_extra_args(false)
        ->expected(1)
        ->take_all();
  } else if (argument.value.empty()) {
    parser.add_flag_callback(
        spellings, [store] { store(""); }, argument.help);
  } else {
    parser.add_option_function<std::string>(spellings, store, argument.help)
        ->type_name(argument.value)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }
}

// "cluster up" lies below the command "cluster", which sorts before it.
CLI::App& add_command(CLI::App& app, const Command& command, Invocation& invocation) {
  const std::vector<std::string> path = split(command.name, ' ');
  CLI::App& parser =
      *(path.size() > 1 ? app.get_subcommand(path[0]) : &app)->add_subcommand(path.back(), command.summary);
  if (command.run == nullptr) parser.require_subcommand(1);
  for (const Option& option : options()) {
    if (std::count(command.request_options.begin(), command.request_options.end(), option.name) == 0)
      continue;
    // Findings name options as srun spells them, so that spelling works here too.
    add_argument(parser, {option.name, option.argument != nullptr ? option.argument : "", option.help},
                 text("--{0},--presto-{0}", option.name), invocation);
  }
  for (const Argument& argument : command.arguments) {
    const std::string brief = argument.letter == 0 ? "" : text("-{},", argument.letter);
    add_argument(parser, argument, brief + "--" + argument.name, invocation);
  }
  if (command.operands) {
    parser.add_option(command.operands->name, invocation.operands, command.operands->help)->type_name("");
  }
  return parser;
}

using Words = std::vector<std::string>;

// Where another program's command line begins, which CLI11 must not see: it would take that program's
// options for ours, and split words such as "[a,b]".
Words::iterator end_of_own_words(const std::map<std::string, CLI::App*>& parsers, Words& words) {
  const auto dashes = std::find(words.begin(), words.end(), "--");
  for (const Command& command : registered_commands()) {
    const Words path = split(command.name, ' ');
    if (!command.operands_end_options ||
        std::mismatch(path.begin(), path.end(), words.begin(), dashes).first != path.end())
      continue;
    for (auto word = words.begin() + std::ssize(path); word < dashes; ++word) {
      if (!word->starts_with('-')) return word;
      const CLI::Option* option = parsers.at(command.name)->get_option_no_throw(*word);
      if (option != nullptr && option->get_items_expected_max() > 0) ++word;
    }
  }
  return dashes;
}

int run_command_line(std::vector<std::string> words) {
  CLI::App app("Places Presto workers on a node's cores, memory, GPUs and rails, and checks them.",
               "presto-slots");
  app.set_version_flag("--version", text("presto-slots {}", product_version()));
  app.require_subcommand(1);
  Invocation invocation;
  std::map<std::string, CLI::App*> parsers;
  for (const Command& command : registered_commands())
    parsers[command.name] = &add_command(app, command, invocation);
  // The last that was named is the innermost.
  const auto chosen = [&] {
    return std::find_if(registered_commands().rbegin(), registered_commands().rend(),
                        [&](const Command& known) { return parsers.at(known.name)->parsed(); });
  };

  const auto own_end = end_of_own_words(parsers, words);
  const Words verbatim(own_end != words.end() && *own_end == "--" ? own_end + 1 : own_end, words.end());
  try {
    app.parse(std::vector<std::string>(std::make_reverse_iterator(own_end), words.rend()));
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& failure) {
    refuse_usage(failure.what(), text("See presto-slots {}--help.",
                                      chosen() == registered_commands().rend() ? "" : chosen()->name + ' '));
  }
  const Command& command = *chosen();
  if (!verbatim.empty() && !command.operands) {
    refuse_usage(command.name + " takes nothing after --", text("See presto-slots {} --help.", command.name));
  }
  invocation.operands.insert(invocation.operands.end(), verbatim.begin(), verbatim.end());
  invocation.request_options = command.request_options;
  for (const CLI::Option* option : parsers.at(command.name)->parse_order())
    invocation.order.push_back(option->get_single_name());
  return command.run(invocation);
}

}  // namespace
}  // namespace presto

int main(int argc, char** argv) {
  try {
    return presto::run_command_line({argv + 1, argv + argc});
  } catch (const presto::BadUsage& usage) {
    presto::print_findings({usage.finding()});
    return presto::exit_usage;
  } catch (...) {
    presto::print_findings({presto::finding_of_current_exception()});
    return presto::exit_finding;
  }
}
