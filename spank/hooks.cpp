// Routes Slurm's hooks to a folder for each privilege: srun/ (also for sbatch and salloc), root/ in
// slurmstepd, and task/ between a task's fork and its exec.
//
// No hook returns a failure. In slurmstepd that would drain the node or make srun exit 0, and `optional` in
// plugstack.conf would discard it. A refusal ends srun or the task by itself instead.
#include <unistd.h>

#include "common/system/messages_to_user.hpp"
#include "spank/given_options.hpp"
#include "spank/listing.hpp"
#include "spank/root/port_guard.hpp"
#include "spank/root/step.hpp"
#include "spank/srun/submission.hpp"
#include "spank/task/task.hpp"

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
        placed_step = presto::prepare_step(spank, {arguments, arguments + count}).release();
      },
      [](const presto::Finding& finding) { step_fault = new presto::Findings{finding}; });
}

int slurm_spank_local_user_init(spank_t spank, int /*count*/, char** /*arguments*/) {
  static unsigned calls = 0;
  if (!presto::is_first_listing(calls)) return ESPANK_SUCCESS;
  return guarded([&] { presto::note_step_granted(spank); }, exit_with);
}

int slurm_spank_task_post_fork(spank_t spank, int /*count*/, char** /*arguments*/) {
  static unsigned calls = 0;
  if (!presto::is_first_listing(calls) || placed_step == nullptr) return ESPANK_SUCCESS;
  return guarded(
      [&] {
        placed_step->exits->note_fork(presto::spank_item<int>(spank, S_TASK_ID),
                                      presto::spank_item<pid_t>(spank, S_TASK_PID));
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
