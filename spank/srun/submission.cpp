#include "spank/srun/submission.hpp"

#include <unistd.h>

#include <cstdlib>

#include "common/base/environment.hpp"
#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/messaging/step_description.hpp"
#include "common/model/node_choice.hpp"
#include "common/system/messages_to_user.hpp"
#include "spank/given_options.hpp"
#include "spank/srun/step_watch.hpp"
#include "spank/srun/task_count.hpp"
#include "spank/srun/whole_nodes.hpp"

namespace presto {
namespace {

// What srun knows of its step.
struct Launch {
  pid_t srun = ::getpid();  // and not one of its forks
  RelayedStep step;
  bool has_io_files = false;
  bool may_miss_gpus = false;
  bool granted = false;
  std::optional<Finding> if_not_granted;
};

Launch* launch = nullptr;  // never freed: it is read at exit, when static objects may be gone

// Slurm calls no hook when srun exits without a step, and none that could change the exit code.
void close_launch(int status, void* /*argument*/) noexcept {
  try {
    if (launch->srun != ::getpid()) return;
    if (!launch->granted && launch->if_not_granted && status != 0) print_findings({*launch->if_not_granted});
    const int judged = finish_watch(status, launch->has_io_files);
    if (judged != status) ::_exit(judged);
  } catch (...) {  // NOLINT(bugprone-empty-catch): out of memory while wording a finding
  }
}

// pyxis may import an image for many minutes before our hook runs on any node. Its options are also
// variables, such as PYXIS_CONTAINER_IMAGE, and those that sbatch leaves to the job's steps.
bool asks_for_container(const CommandLine& line) {
  const auto names_container = [](const auto& variable) {
    const std::string name = in_lower_case(variable.first);
    return (name.starts_with("pyxis_") || name.find("spank_option_") != std::string::npos) &&
           (name.ends_with("_container_image") || name.ends_with("_container_name"));
  };
  return line.options.contains("container-image") || line.options.contains("container-name") ||
         std::ranges::any_of(parse_environment(environ), names_container);
}

[[noreturn]] void refuse_heterogeneous() {
  throw Refusal(make_finding(Code::step_heterogeneous,
                             "the Presto options cannot place a heterogeneous job or step",
                             "Give them to an srun of the workers alone; in a heterogeneous job, to one "
                             "with a single --het-group."));
}

void tell_nodes(const char* variable, const std::string& value) {
  if (value.empty()) {
    ::unsetenv(variable);
  } else {
    ::setenv(variable, value.c_str(), 1);
  }
}

// Where Slurm does not hand out memory, nothing else tells the nodes of a step's own request. Slurm's
// variables cannot carry it: from 24.11 srun puts the job's back, and an srun that inherits two of them
// fails.
void tell_memory_request(const SlurmOptions& slurm) {
  for (const auto& [option, variable] :
       {std::pair{"mem", node_memory_variable}, {"mem-per-cpu", cpu_memory_variable}}) {
    const std::int64_t megabytes = parse_megabytes(slurm.get(option)).value_or(0);
    tell_nodes(variable, megabytes > 0 ? std::to_string(megabytes) : "");
  }
}

// From 26.05. It would leave nobody for the nodes to talk through.
[[noreturn]] void refuse_async() {
  throw Refusal(make_finding(Code::option_conflict,
                             "srun --async ends before the nodes have agreed through it",
                             "Leave out --async, and put the srun in the background with &."));
}

void prepare_srun(SlurmOptions& slurm, const Request& request, const PluginSettings& settings) {
  const CommandLine line = slurm.command_line();
  if (std::ranges::count(line.operands, ":") > 0) refuse_heterogeneous();
  if (line.options.contains("async") || slurm.is_set("async")) refuse_async();
  const int workers = request.workers;
  std::vector<std::string> added;
  if (workers > 0) added.push_back(set_tasks_of_step(slurm, workers));
  // A task that fails or never joins must take the others with it.
  if (!slurm.is_set("kill-on-bad-exit")) slurm.set("kill-on-bad-exit", "1");
  tell_memory_request(slurm);
  tell_nodes(multi_prog_variable, slurm.is_set("multi-prog") ? "1" : "");
  tell_nodes(task_prolog_variable, slurm.get("task-prolog"));
  tell_nodes(home_variable, or_empty(std::getenv("HOME")));
  launch = new Launch{.step = {.timeout = request.timeout,
                               .has_container = asks_for_container(line),
                               .is_redirected = slurm.any_set({"output", "error"}),
                               .shows_progress = ::isatty(STDERR_FILENO) != 0,
                               .excluded = value_of(line.options, "exclude"),
                               .has_node_list = line.options.contains("nodelist"),
                               .has_task_total = line.options.contains("ntasks")},
                      .has_io_files = slurm.any_set({"input", "output", "error"})};
  ::on_exit(close_launch, nullptr);
  tell_nodes(redirected_variable, launch->step.is_redirected ? "1" : "");
  if (workers == 0) return;

  const bool makes_allocation = !slurm.is_set("jobid");  // which SLURM_JOB_ID sets too
  if (makes_allocation) check_workers_fit(slurm, request);
  if (makes_allocation && settings.whole_nodes && !resources_are_chosen(slurm)) {
    added.push_back(join(ask_for_whole_nodes(slurm, request), " "));
  }
  launch->may_miss_gpus = widen_step_to_job(slurm, request);
  if (slurm.is_set("test-only")) return;
  launch->if_not_granted = make_finding(
      Code::step_not_granted,
      text("no step began; --presto-workers={} asked Slurm for {}", workers, trim(join(added, " "))),
      "If Slurm refused that, ask for fewer workers, or choose their resources with -c, --mem or --gres.");
}

void prepare_allocation(SlurmOptions& slurm, const Request& request, const PluginSettings& settings) {
  if (request.workers == 0) return;
  const bool whole = settings.whole_nodes && !resources_are_chosen(slurm);
  set_tasks_of_allocation(slurm, request.workers, whole);
  check_workers_fit(slurm, request);
  if (whole) ask_for_whole_nodes(slurm, request);
}

}  // namespace

void note_workers_option(bool is_off) {
  SlurmOptions slurm;
  (is_off ? put_inherited_counts_back : put_inherited_counts_aside)(slurm);
}

void prepare_submission(const std::vector<std::string>& plugin_arguments) {
  static int components = 0;
  ++components;
  if (components > 1 && (options_given() || launch != nullptr)) refuse_heterogeneous();
  if (!options_given()) return;
  SlurmOptions slurm;
  if (slurm.is_set("interactive")) return put_inherited_counts_back(slurm);  // salloc's shell
  const PluginSettings settings = parse_plugin_settings(plugin_arguments);
  const Request request = given_request(settings);
  if (spank_context() == S_CTX_LOCAL) {
    prepare_srun(slurm, request, settings);
  } else {
    prepare_allocation(slurm, request, settings);
  }
}

void note_step_granted(spank_t spank) {
  if (launch == nullptr) return;
  launch->granted = true;
  const auto job_id = spank_item<std::uint32_t>(spank, S_JOB_ID);
  if (launch->may_miss_gpus) warn_of_unrequested_gpus(SlurmOptions(), job_id);
  launch->step.nodes = static_cast<int>(spank_item<std::uint32_t>(spank, S_JOB_NNODES));
  watch_step(job_id, spank_item<std::uint32_t>(spank, S_JOB_STEPID), launch->step);
}

}  // namespace presto
