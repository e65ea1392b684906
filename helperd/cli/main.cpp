#include <CLI/CLI.hpp>

#include "common/base/format.hpp"
#include "common/base/product.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/cli/command.hpp"

namespace presto {
namespace {

void add_argument(CLI::App& parser, const Argument& argument, const std::string& spellings,
                  Invocation& invocation) {
  const auto store = [&invocation, name = argument.name](const std::string& value) {
    invocation.values[name] = value;
  };
  if (argument.value.empty()) {
    parser.add_flag_callback(
        spellings, [store] { store(""); }, argument.help);
  } else {
    parser.add_option_function<std::string>(spellings, store, argument.help)
        ->type_name(argument.value)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }
}

void add_command(CLI::App& app, const Command& command, Invocation& invocation) {
  CLI::App& parser = *app.add_subcommand(command.name, command.summary);
  for (const Option& option : options()) {
    if (std::count(command.request_options.begin(), command.request_options.end(), option.name) == 0)
      continue;
    // Findings name options as srun spells them, so that spelling works here too.
    add_argument(parser, {option.name, option.argument != nullptr ? option.argument : "", option.help},
                 text("--{0},--presto-{0}", option.name), invocation);
  }
  for (const Argument& argument : command.arguments)
    add_argument(parser, argument, "--" + argument.name, invocation);
  if (command.operands) {
    parser.add_option(command.operands->name, invocation.operands, command.operands->help)->type_name("");
  }
}

int run_command_line(std::vector<std::string> words) {
  CLI::App app("Places Presto workers on a node's cores, memory, GPUs and rails, and checks them.",
               "presto-slots");
  app.set_version_flag("--version", text("presto-slots {}", product_version()));
  app.require_subcommand(1);
  Invocation invocation;
  for (const Command& command : registered_commands()) add_command(app, command, invocation);

  // What follows "--" is another program's command line. CLI11 would split words such as "[a,b]".
  const auto dashes = std::find(words.begin(), words.end(), "--");
  const std::vector<std::string> verbatim(dashes == words.end() ? dashes : dashes + 1, words.end());
  try {
    app.parse(std::vector<std::string>(std::make_reverse_iterator(dashes), words.rend()));
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& failure) {
    const auto chosen = app.get_subcommands();
    refuse_usage(failure.what(),
                 text("See presto-slots {}--help.", chosen.empty() ? "" : chosen[0]->get_name() + ' '));
  }
  const Command& command =
      *std::find_if(registered_commands().begin(), registered_commands().end(),
                    [&](const Command& known) { return app.got_subcommand(known.name); });
  if (!verbatim.empty() && !command.operands) {
    refuse_usage(command.name + " takes nothing after --", text("See presto-slots {} --help.", command.name));
  }
  invocation.operands.insert(invocation.operands.end(), verbatim.begin(), verbatim.end());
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
