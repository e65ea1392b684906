#include "spank/node/task_watch.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "common/launch/local_tasks.hpp"
#include "common/step/verdict.hpp"
#include "common/system/messages_to_user.hpp"
#include "spank/record/process_files.hpp"
#include "spank/srun_variables.hpp"

namespace presto {
namespace {

// The tasks can write to where their ids are kept, so only a child of this process counts as one.
std::map<pid_t, ProcessStat> living_tasks(const Step& step) {
  std::map<pid_t, ProcessStat> tasks;
  for (int slot = 0; slot < step.slot_count(); ++slot) {
    const pid_t task = step.mailboxes.task_pid(slot);
    const std::optional<ProcessStat> stat = stat_of_process(task);
    if (stat && stat->parent == ::getpid()) tasks[task] = *stat;
  }
  return tasks;
}

// The other nodes give up on this one a little after the timeout.
void await_first_task(const Step& step, const std::string& node) {
  constexpr std::chrono::milliseconds interval{250};
  for (std::chrono::milliseconds waited{0}; waited < step.request.timeout;) {
    std::this_thread::sleep_for(interval);
    if (step.mailboxes.has_leader()) return;
    const std::map<pid_t, ProcessStat> tasks = living_tasks(step);
    if (std::ssize(tasks) < step.slot_count()) return;  // Slurm or another plugin has said why
    const bool is_suspended = tasks.begin()->second.is_stopped;
    if (!is_suspended) waited += interval;
  }
  if (!step.mailboxes.claim_leadership()) return;
  IdSet slots;
  for (int slot = 0; slot < step.slot_count(); ++slot) slots.insert(slot);
  print_findings(at_node({absent_tasks(slots, Deadline(step.request.timeout))}, node));
  for (const auto& [task, stat] : living_tasks(step)) ::kill(task, SIGKILL);
}

}  // namespace

void watch_for_first_task(const Step& step) {
  if (!step.submitted.contains(no_container_variable)) return;  // an image may take many minutes
  // The thread inherits the mask, and must take none of slurmstepd's signals.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const auto restore = [](sigset_t* mask) { ::pthread_sigmask(SIG_SETMASK, mask, nullptr); };
  const std::unique_ptr<sigset_t, decltype(restore)> restorer(&before);
  std::thread([&step, node = or_empty(std::getenv("SLURMD_NODENAME"))] {
    try {
      await_first_task(step, node);
    } catch (...) {  // NOLINT(bugprone-empty-catch): out of memory, and the other nodes name this one
    }
  }).detach();
}

}  // namespace presto
