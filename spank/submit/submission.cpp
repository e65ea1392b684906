#include "spank/submit/submission.hpp"

#include <unistd.h>

#include <cstdlib>

#include "common/base/environment.hpp"
#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/messages_to_user.hpp"
#include "spank/given_options.hpp"
#include "spank/submit/relaunch.hpp"
#include "spank/submit/step_watch.hpp"
#include "spank/submit/task_count.hpp"
#include "spank/submit/whole_nodes.hpp"

namespace presto {
namespace {

// The nodes name a silent one within the timeout and their roll call; srun speaks only after that.
constexpr std::chrono::seconds roll_call_allowance{10};

// What the second srun knows of its step.
struct Launch {
  pid_t srun = ::getpid();  // and not one of its forks
  std::chrono::seconds timeout{};
  bool has_exchange = false;
  bool has_container = false;
  bool hides_stderr = false;  // of the task that prints the verdict
  bool granted = false;
  std::optional<Finding> if_not_granted;
};

Launch* launch = nullptr;  // never freed: it is read at exit, when static objects may be gone

// Slurm calls no hook when srun exits without a step, and none that could change the exit code.
void close_launch(int status, void* /*argument*/) noexcept {
  try {
    if (launch->srun != ::getpid()) return;
    if (!launch->granted && launch->if_not_granted && status != 0) print_findings({*launch->if_not_granted});
    if (launch->granted && launch->hides_stderr) repeat_refusal();
    const int judged = launch->granted && launch->has_exchange ? judge_ended_step(status) : status;
    if (judged != status) ::_exit(judged);
  } catch (...) {  // NOLINT(bugprone-empty-catch): out of memory while wording a finding
  }
}

// pyxis may import an image for many minutes before our hook runs on any node.
bool asks_for_container() {
  std::vector<std::string> words = original_command_line();
  for (const auto& [name, value] : parse_environment(environ)) words.push_back(name);
  return std::any_of(words.begin(), words.end(), [](const std::string& word) {
    return word.starts_with("--container") || word.starts_with("PYXIS_CONTAINER_") ||
           word.find("SPANK_OPTION_pyxis_") != std::string::npos;
  });
}

[[noreturn]] void refuse_heterogeneous() {
  throw Refusal(make_finding(Code::step_heterogeneous,
                             "the Presto options cannot place a heterogeneous job or step",
                             "Give them to an srun of the workers alone; in a heterogeneous job, to one "
                             "with a single --het-group."));
}

std::vector<std::string> implied_srun_options(const SlurmOptions& slurm, int workers) {
  // The nodes agree over PMI2, and a task that fails or never joins must take the others with it.
  std::vector<std::string> implied{"--mpi=pmi2", "--kill-on-bad-exit=1"};
  if (workers == 0) return implied;
  implied.push_back(task_count_option(slurm, workers));
  if (const auto nodes = implied_node_count(slurm, workers)) implied.push_back(text("--nodes={}", *nodes));
  return implied;
}

// Empty if srun is to make the allocation itself.
std::string job_of_step(const SlurmOptions& slurm) {
  return slurm.is_set("jobid") ? slurm.get("jobid") : value_of(parse_environment(environ), "SLURM_JOB_ID");
}

void prepare_srun(SlurmOptions& slurm, const Request& request, const PluginSettings& settings) {
  const int workers = request.workers;
  if (!take_relaunch_mark()) {
    const std::vector<std::string> words = original_command_line();
    if (std::count(words.begin(), words.end(), ":") > 0) refuse_heterogeneous();
    if (workers == 0) relaunch(implied_srun_options(slurm, workers), {});
    check_task_total(slurm, workers);
    // The allocation's task count is not this step's.
    relaunch(implied_srun_options(slurm, workers), {"SLURM_NTASKS", "SLURM_NPROCS"});
  }
  launch = new Launch{.timeout = request.timeout,
                      .has_exchange = slurm.get("mpi") == "pmi2",
                      .has_container = asks_for_container(),
                      .hides_stderr = slurm.any_set({"output", "error"})};
  ::on_exit(close_launch, nullptr);
  const std::string job_id = job_of_step(slurm);
  if (job_id.empty()) export_memory_request(slurm);
  if (workers == 0) return;
  check_tasks_per_node(slurm, workers);

  leave_task_total_open(slurm);

  std::vector<std::string> added{task_count_option(slurm, workers)};
  if (job_id.empty()) check_workers_fit(slurm, request);
  if (job_id.empty() && settings.whole_nodes && !resources_are_chosen(slurm)) {
    added.push_back(join(ask_for_whole_nodes(slurm, request), " "));
  }
  widen_step_to_job(slurm, request, job_id);
  if (slurm.is_set("test-only")) return;
  launch->if_not_granted = make_finding(
      Code::step_not_granted,
      text("no step began; --presto-workers={} asked Slurm for {}", workers, trim(join(added, " "))),
      "If Slurm refused that, ask for fewer workers, or choose their resources with -c, --mem or --gres.");
}

void prepare_allocation(SlurmOptions& slurm, const Request& request, const PluginSettings& settings) {
  if (request.workers == 0) return;
  check_task_total(slurm, request.workers);
  check_tasks_per_node(slurm, request.workers);
  const bool whole = settings.whole_nodes && !resources_are_chosen(slurm);
  check_workers_fit(slurm, request);
  if (whole) ask_for_whole_nodes(slurm, request);
  // Only where it sizes the allocation, because every step inherits it, also one freed of our options.
  if (slurm.is_set("overcommit")) return;
  if (!whole || slurm.was_typed('n')) slurm.set("ntasks-per-node", std::to_string(request.workers).c_str());
}

}  // namespace

void prepare_submission(const std::vector<std::string>& plugin_arguments) {
  static int components = 0;
  ++components;
  if (!options_given()) return;
  if (components > 1) refuse_heterogeneous();
  SlurmOptions slurm;
  if (slurm.is_set("interactive")) return;  // salloc's shell
  const PluginSettings settings = parse_plugin_settings(plugin_arguments);
  const Request request = given_request(settings);
  if (spank_context() == S_CTX_LOCAL) {
    prepare_srun(slurm, request, settings);
  } else {
    prepare_allocation(slurm, request, settings);
  }
}

void note_step_granted() {
  if (launch == nullptr) return;
  launch->granted = true;
  if (!launch->has_exchange) return;
  const std::chrono::seconds round = launch->timeout + roll_call_allowance;
  watch_step(launch->has_container ? std::nullopt : std::optional(round));
}

}  // namespace presto
