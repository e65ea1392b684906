// Slurm runs task prologs after its last hook, and what they export beats our variables. So the task has
// Slurm start presto-agent, which puts the checked variables back from their copies and becomes the worker.
#include "helperd/agent/task_prolog.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/messages_to_user.hpp"

namespace presto {
namespace {

constexpr std::string_view copy_prefix = "SLURM_PRESTO_CHECKED_";

// The worker may need the prolog's value of these, so it keeps that.
constexpr std::array loader_variables{"LD_LIBRARY_PATH", "LD_PRELOAD"};

// In these cases Slurm does not start the first word of the step's command as it stands.
bool can_start_through_agent(const StepDescription& step) {
  return !step.command.empty() && !step.command[0].ends_with('/') &&
         !step.submitted.contains(multi_prog_variable) && !step.submitted.contains(oci_bundle_variable);
}

Findings put_variables_back(const Environment& given) {
  Environment checked;
  for (const auto& [name, value] : given) {
    if (name.starts_with(copy_prefix)) checked[name.substr(copy_prefix.size())] = value;
    if (name.starts_with(srun_variable_prefix)) ::unsetenv(name.c_str());
  }
  Findings findings;
  for (const char* name : loader_variables) {
    if (value_of(checked, name) != value_of(given, name)) {
      findings += make_finding(Code::prolog_unchecked,
                               text("a task prolog changed {} after the checks, so UCX may differ", name),
                               "Export the same value before srun, so that the checks see it.");
    }
    checked.erase(name);
  }
  std::vector<std::string> changed;
  for (const auto& [name, value] : given) {
    if (!name.starts_with("UCX_") || checked.contains(name)) continue;
    changed.push_back(name);
    ::unsetenv(name.c_str());
  }
  for (const auto& [name, value] : checked) {
    if (value_of(given, name) != value) changed.push_back(name);
    ::setenv(name.c_str(), value.c_str(), 1);
  }
  if (changed.empty()) return findings;
  return findings += make_finding(
             Code::prolog_overruled, text("the workers do not get a task prolog's {}", join(changed, ", ")),
             "To give them a UCX setting, export it before srun, so that the checks see it.");
}

}  // namespace

Findings check_task_prolog(const StepDescription& step) {
  if (step.has_task_prolog == 0 || can_start_through_agent(step)) return {};
  return {make_finding(Code::prolog_unchecked,
                       "with --multi-prog, --container or --bcast to a folder, a task prolog can replace the "
                       "workers' variables",
                       "See that it exports no UCX_ or CUDA_ variable, or do without that option.")};
}

Environment with_copies_for_prolog(const StepDescription& step, const Environment& of_task,
                                   Environment ours) {
  if (step.has_task_prolog == 0 || !can_start_through_agent(step)) return ours;
  Environment checked = ours;
  for (const auto& [name, value] : of_task) {
    if (name.starts_with("UCX_") || std::ranges::count(loader_variables, name) > 0)
      checked.try_emplace(name, value);
  }
  for (const auto& [name, value] : checked) ours[std::string(copy_prefix) + name] = value;
  ours[first_word_variable] = step.command[0];
  return ours;
}

void become_worker_after_prolog(std::vector<std::string> command) {
  const Environment given = parse_environment(environ);
  command.at(0) = value_of(given, first_word_variable);
  const Findings findings = put_variables_back(given);
  if (value_of(given, "SLURM_PROCID") == "0") print_findings(findings);
  ::execvp(command[0].c_str(), c_strings(command).data());
  // Slurm also looks in the working folder.
  if (errno == ENOENT || errno == EACCES) ::execv(command[0].c_str(), c_strings(command).data());
  const int fault = errno;
  print_findings(
      {make_finding(Code::command_failed, text("cannot run {}: {}", command[0], describe_errno(fault)),
                    "Name a program that every node has.")});
  ::_exit(fault);  // as Slurm does
}

}  // namespace presto
