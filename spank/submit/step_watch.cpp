#include "spank/submit/step_watch.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <thread>

#include "common/base/format.hpp"
#include "common/launch/signs.hpp"
#include "common/model/finding.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/messages_to_user.hpp"
#include "spank/submit/published_signs.hpp"

namespace presto {
namespace {

constexpr std::chrono::milliseconds watch_interval{250};

// The nodes name a silent one within the timeout and their roll call; srun speaks only after that.
constexpr std::chrono::seconds roll_call_allowance{10};

std::atomic<bool> absence_told = false;

// For srun's exit, by when it has freed its table of tasks. A step may be over before either was seen.
std::atomic<bool> all_tasks_forked = false;
std::atomic<bool> some_launch_failed = false;

// A slurmstepd that has waited this long for its tasks says so, and kills them.
std::optional<Deadline> tasks_given_up;

// srun takes this as the order to kill the step, and then waits no longer than Slurm's KillWait.
void end_step() {
  ::kill(::getpid(), SIGTERM);
}

void tell_of_absence(Severity severity, std::string message) {
  if (absence_told.exchange(true)) return;
  print_findings({make_finding(
      Code::plugin_absent, severity, std::move(message),
      "Any worker that ran was not placed or checked. Run presto-slots doctor on the nodes: they must list "
      "the plugin in their plugstack.conf too.")});
}

// Moves on from `shown` twentieths of a mesh.
void show_progress(int& shown) {
  const int before = shown;
  for (int step = shown + 1; step <= progress_steps; ++step) {
    if (is_shown(sign_of_progress(step)) == true) shown = step;
  }
  if (shown == before) return;
  print_message(shown == progress_steps
                    ? "\r\033[K"
                    : text("presto: measuring [{:#<{}}{:<{}}]\r", "", shown, "", progress_steps - shown));
}

void keep_watch(const WatchedStep& step) {
  await_task_starts(step, [](const TaskStarts& starts) {
    if (starts.some_failed) some_launch_failed = true;
    if (starts.all_answered) all_tasks_forked = !starts.some_failed;
  });
  ImageWait images(step);
  const std::chrono::seconds patience = step.timeout + roll_call_allowance;
  const Deadline for_first_sign(patience);
  const bool is_terminal = ::isatty(STDERR_FILENO) != 0;
  for (int progress = 0; is_shown(sign_step_abandoned) != true; std::this_thread::sleep_for(watch_interval)) {
    images.look();
    if (is_terminal) show_progress(progress);
    // An image may take many minutes on every node.
    if (step.has_container || !for_first_sign.passed() || is_shown(sign_plugin_acts) != false) continue;
    tell_of_absence(Severity::error,
                    text("no word from the plugin on any node within {} s", patience.count()));
    break;
  }
  end_step();
}

}  // namespace

void watch_step(const WatchedStep& step) {
  is_shown(sign_plugin_acts);  // keeps the pmi2 plugin loaded, however soon the step ends
  tasks_given_up.emplace(step.timeout);
  std::thread([step] {
    try {
      keep_watch(step);
    } catch (...) {  // NOLINT(bugprone-empty-catch): out of memory, and the step runs on without its watch
    }
  }).detach();
}

void repeat_refusal() {
  std::string message = value_of_sign(sign_refusal);
  if (message.empty()) return;
  std::replace(message.begin(), message.end(), semicolon_in_pmi, ';');
  write_all(STDERR_FILENO, message.ends_with('\n') ? message : message + "...\n");
}

int judge_ended_step(int status, bool has_container, bool has_io_files) {
  if (is_shown(sign_plugin_acts) != false) return status;
  if (status == 128 + SIGKILL && tasks_given_up && tasks_given_up->passed()) return status;
  // Where the tasks never came as far as our plugin, Slurm or the container's plugin has said why. On 22.05
  // srun's status is 0 after a launch that failed, as on a file that a node cannot open.
  const bool workers_ran = status == 0 ? all_tasks_forked || !(some_launch_failed || has_io_files)
                                       : all_tasks_forked && !has_container;
  if (workers_ran)
    tell_of_absence(status == 0 ? Severity::error : Severity::warning,
                    "the step ended with no word from the plugin on any node");
  return status == 0 ? 1 : status;
}

}  // namespace presto
