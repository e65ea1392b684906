// A subcommand of presto-slots, as data. main.cpp alone hands these to CLI11.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/model/options.hpp"
#include "common/model/site.hpp"

namespace presto {

inline constexpr int exit_fine = 0;
inline constexpr int exit_finding = 1;
inline constexpr int exit_usage = 2;

struct Argument {
  std::string name;   // without dashes
  std::string value;  // a placeholder for the help; empty for a flag
  std::string help;
  bool repeats = false;
  char letter = 0;  // of a short spelling, if it has one
};

// For a command that takes the same line as srun, though not every option bears on it.
std::vector<std::string> all_request_options();

// A command line as typed.
struct Invocation {
  OptionValues values;  // by name; a flag's value is empty
  std::vector<std::string> operands;
  std::map<std::string, std::vector<std::string>> lists;             // of the arguments that repeat
  std::vector<std::string> request_options = all_request_options();  // those that the command takes
  std::vector<std::string> order;  // the name of each value's argument, as typed before any "--"

  bool has(const std::string& name) const { return values.contains(name); }
  std::string get(const std::string& name, std::string_view otherwise = {}) const;

  // These throw BadUsage.
  std::optional<int> integer(const std::string& name, int lowest, int highest) const;
  Request request() const;
  Site site() const;  // from --config, or else the installed helperd.toml, whose faults are a Refusal
};

struct Command {
  std::string name;  // "cluster up" needs a command "cluster", which has nothing to run
  std::string summary;
  std::vector<std::string> request_options;  // names from options(); --NAME and --presto-NAME both work
  std::vector<Argument> arguments;
  std::optional<Argument> operands;
  bool operands_end_options = false;  // they are another program's command line, also without "--"
  // Returns the exit code. An escaping BadUsage is printed and gives exit_usage, any other exit_finding.
  int (*run)(const Invocation& invocation) = nullptr;
};

class BadUsage : public Refusal {
 public:
  using Refusal::Refusal;
};

[[noreturn]] void refuse_usage(std::string message, std::string fix);

// For work on what the user typed or named, whose Refusal is bad usage.
template <typename Work>
auto as_usage(Work work) {
  try {
    return work();
  } catch (const Refusal& refusal) {
    throw BadUsage(refusal.finding());
  }
}

// Writes to standard output. Throws Refusal if that fails.
void print_output(std::string_view output);

// Each *_command.cpp defines one static object of this type.
struct CommandRegistration {
  explicit CommandRegistration(Command command);
};

const std::vector<Command>& registered_commands();

}  // namespace presto
