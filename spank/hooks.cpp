// Routes Slurm's hooks to submit/ (srun, sbatch, salloc) and node/ (slurmstepd).
//
// No hook returns a failure. In slurmstepd that would drain the node or make srun exit 0, and `optional` in
// plugstack.conf would discard it. A refusal ends srun or the task by itself instead.
#include <unistd.h>

#include "common/system/messages_to_user.hpp"
#include "spank/given_options.hpp"
#include "spank/listing.hpp"
#include "spank/node/after_run.hpp"
#include "spank/node/container.hpp"
#include "spank/node/spank_items.hpp"
#include "spank/node/step.hpp"
#include "spank/node/task.hpp"
#include "spank/node/task_watch.hpp"
#include "spank/record/recording.hpp"
#include "spank/root/port_guard.hpp"
#include "spank/submit/submission.hpp"

#pragma GCC visibility push(default)
extern "C" {
extern const char plugin_name[];
extern const char plugin_type[];
extern const unsigned int plugin_version;
extern const unsigned int spank_plugin_version;
SPANK_PLUGIN(presto, 1)
}
#pragma GCC visibility pop

namespace {

// In slurmstepd, for a step that gave one of our options: its state, or why it has none.
presto::Step* placed_step = nullptr;
presto::Findings* step_fault = nullptr;

template <typename Work, typename Recover>
int guarded(Work work, Recover recover) noexcept {
  try {
    try {
      work();
    } catch (...) {
      recover(presto::finding_of_current_exception());
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): out of memory while wording a finding
  }
  return ESPANK_SUCCESS;
}

void log_fault(const presto::Finding& finding) {
  slurm_error("presto: %s", finding.message.c_str());
}

[[noreturn]] void exit_with(const presto::Finding& finding) {
  presto::print_findings({finding});
  ::_exit(1);
}

}  // namespace

int slurm_spank_init(spank_t spank, int /*count*/, char** /*arguments*/) {
  if (!presto::note_listing()) return ESPANK_SUCCESS;
  if (spank_context() == S_CTX_REMOTE) guarded([&] { presto::note_container_option(spank); }, log_fault);
  if (spank_context() == S_CTX_ALLOCATOR) guarded(presto::forget_inherited_options, log_fault);
  presto::register_guard_option(spank);
  const auto on_workers = spank_context() == S_CTX_LOCAL ? presto::note_workers_option : nullptr;
  return guarded([&] { presto::register_options(spank, on_workers); }, log_fault);
}

int slurm_spank_init_post_opt(spank_t spank, int count, char** arguments) {
  static unsigned calls = 0;
  if (!presto::is_first_listing(calls)) return ESPANK_SUCCESS;
  if (spank_context() != S_CTX_REMOTE) {
    return guarded([&] { presto::prepare_submission({arguments, arguments + count}); }, exit_with);
  }
  presto::start_port_guard(spank);
  if (!presto::options_given() || !presto::is_ordinary_step(spank)) return ESPANK_SUCCESS;
  // Never freed: slurmstepd's threads may still run when static objects are destroyed.
  return guarded(
      [&] {
        placed_step = new presto::Step(presto::prepare_step(spank, {arguments, arguments + count}));
        presto::start_recording(spank, *placed_step);
      },
      [](const presto::Finding& finding) { step_fault = new presto::Findings{finding}; });
}

int slurm_spank_local_user_init(spank_t spank, int /*count*/, char** /*arguments*/) {
  static unsigned calls = 0;
  if (!presto::is_first_listing(calls)) return ESPANK_SUCCESS;
  return guarded([&] { presto::note_step_granted(spank); }, log_fault);
}

// So that a task that hangs before it reaches this plugin can be named and killed.
int slurm_spank_task_post_fork(spank_t spank, int /*count*/, char** /*arguments*/) {
  static unsigned calls = 0;
  if (!presto::is_first_listing(calls) || placed_step == nullptr) return ESPANK_SUCCESS;
  return guarded(
      [&] {
        const int slot = presto::spank_item<int>(spank, S_TASK_ID);
        placed_step->mailboxes.note_task_pid(slot, presto::spank_item<pid_t>(spank, S_TASK_PID));
        if (slot + 1 == placed_step->slot_count()) presto::watch_for_first_task(*placed_step);
      },
      log_fault);
}

int slurm_spank_task_init_privileged(spank_t /*spank*/, int /*count*/, char** /*arguments*/) {
  static unsigned calls = 0;
  if (presto::is_first_listing(calls)) presto::put_task_under_guard();
  return ESPANK_SUCCESS;
}

int slurm_spank_task_init(spank_t spank, int /*count*/, char** /*arguments*/) {
  static unsigned calls = 0;
  if (!presto::is_first_listing(calls)) return ESPANK_SUCCESS;
  presto::exit_unless_guarded(spank);
  if (!presto::options_given() || !presto::is_ordinary_step(spank)) return ESPANK_SUCCESS;
  bool started = false;
  guarded(
      [&] {
        if (placed_step == nullptr) presto::refuse_task(spank, step_fault);
        presto::start_worker(spank, *placed_step);
        started = true;
      },
      exit_with);
  if (!started) ::_exit(1);
  return ESPANK_SUCCESS;
}

int slurm_spank_task_exit(spank_t spank, int /*count*/, char** /*arguments*/) {
  static unsigned calls = 0;
  if (!presto::is_first_listing(calls)) return ESPANK_SUCCESS;
  if (placed_step == nullptr) return ESPANK_SUCCESS;
  return guarded([&] { presto::note_task_exit(spank, *placed_step); }, log_fault);
}
