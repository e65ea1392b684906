#include <unistd.h>

#include <climits>

#include "common/base/environment.hpp"
#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/path_pattern.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/client/step_liveness.hpp"
#include "helperd/client/step_waiting.hpp"
#include "helperd/command/command.hpp"

namespace presto {
namespace {

constexpr int default_wait_seconds = 600;
constexpr int max_wait_seconds = 7 * 24 * 3600;

std::vector<WatchedProcess> watched_processes(const Invocation& invocation) {
  std::vector<WatchedProcess> processes;
  for (const std::string& word : split(invocation.get("pid"), ',')) {
    const std::size_t equals = word.rfind('=');
    const bool is_named = equals != std::string::npos;
    const std::int64_t number = parse_integer(is_named ? word.substr(equals + 1) : word).value_or(0);
    if (number < 1 || number > INT_MAX) {
      refuse_usage(text("--pid cannot be '{}'", invocation.get("pid")),
                   "Give process ids, each as PID or NAME=PID, with commas between.");
    }
    processes.push_back({static_cast<pid_t>(number), is_named ? word.substr(0, equals) : ""});
  }
  return processes;
}

int run_wait(const Invocation& invocation) {
  if (invocation.operands.size() != 1 || invocation.operands[0].empty()) {
    refuse_usage("wait takes one run folder", "Give the folder that the step's --presto-dir named.");
  }
  const std::string folder =
      as_usage([&] { return expand_run_folder(invocation.operands[0], parse_environment(environ)); });
  const std::vector<WatchedProcess> processes = watched_processes(invocation);
  const Deadline deadline(std::chrono::seconds(
      invocation.integer("timeout", 0, max_wait_seconds).value_or(default_wait_seconds)));

  StepWait wait{.folder = folder, .deadline = deadline, .timeout_option = "--timeout"};
  if (!processes.empty()) wait.why_to_give_up = [&] { return ended_process(processes); };
  const StepRecord record = await_step_file(wait);
  if (has_error(record.findings)) {
    print_findings(record.findings);
    return exit_finding;
  }
  Readiness readiness = readiness_of(record, folder);
  const Findings findings = await_workers(readiness, record, wait);
  print_findings(findings);
  if (has_error(findings)) return exit_finding;
  print_output(text("presto: ready: {}\n", readiness.progress()));
  return exit_fine;
}

const CommandRegistration wait_registration({
    .name = "wait",
    .summary = "Wait until a step's workers respond and have registered with their coordinator.",
    .arguments = {{"timeout", "S", "Give up after this many seconds (default 600)."},
                  {"pid", "[NAME=]PID,...",
                   "Give up when one of these processes ends, such as the step's srun."}},
    .operands = Argument{"DIR", "DIR", "The step's run folder, its --presto-dir."},
    .run = run_wait,
});

}  // namespace
}  // namespace presto
