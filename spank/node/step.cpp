#include "spank/node/step.hpp"

#include "common/base/strings.hpp"
#include "spank/given_options.hpp"
#include "spank/listing.hpp"
#include "spank/node/after_run.hpp"
#include "spank/node/spank_items.hpp"
#include "spank/srun_variables.hpp"

namespace presto {
namespace {

// So that a hung daemon is named within 5 s of the srun.
constexpr std::chrono::seconds daemon_patience{3};

Step describe_step(spank_t spank) {
  const auto count = [&](spank_item_t item) {
    return static_cast<int>(spank_item<std::uint32_t>(spank, item));
  };
  const int tasks = count(S_JOB_LOCAL_TASK_COUNT);
  Step step{.job_id = spank_item<std::uint32_t>(spank, S_JOB_ID),
            .step_id = spank_item<std::uint32_t>(spank, S_JOB_STEPID),
            .node_index = count(S_JOB_NODEID),
            .node_count = count(S_JOB_NNODES),
            .worker_count = count(S_JOB_TOTAL_TASK_COUNT),
            .slurm_version = spank_text(spank, S_SLURM_VERSION),
            .resources = {.core_list = spank_text(spank, S_STEP_ALLOC_CORES),
                          .memory_bytes = spank_item<std::uint64_t>(spank, S_STEP_ALLOC_MEM) << 20U},
            .mailboxes = Mailboxes(tasks),
            .host_root = identify_root(),
            .submitted = task_environment(spank)};
  step.resources.asked_per_node = parse_integer(value_of(step.submitted, node_memory_variable)).value_or(0);
  step.resources.asked_per_cpu = parse_integer(value_of(step.submitted, cpu_memory_variable)).value_or(0);
  for (std::uint32_t task = 0; task < static_cast<std::uint32_t>(tasks); ++task) {
    step.worker_ids.push_back(
        static_cast<int>(spank_item<std::uint32_t>(spank, S_JOB_LOCAL_TO_GLOBAL_ID, task)));
  }
  return step;
}

Request request_for_tasks(const Request& request, int tasks) {
  if (request.workers == 0 || request.workers == tasks) return with_workers(request, tasks);
  throw Refusal(make_finding(Code::task_count,
                             text("Slurm starts {} here, where --presto-workers asks for {}",
                                  counted(static_cast<std::size_t>(tasks), "task"), request.workers),
                             "Leave out the options that set or spread tasks, such as --ntasks, "
                             "--ntasks-per-gpu and --distribution."));
}

// Under --export=NONE the tasks have no HOME.
Environment variables_for_paths(const Step& step) {
  Environment variables = step.submitted;
  if (variables.contains(home_variable)) variables["HOME"] = variables[home_variable];
  return variables;
}

}  // namespace

bool is_ordinary_step(spank_t spank) noexcept {
  std::uint32_t id = 0;
  return spank_get_item(spank, S_JOB_STEPID, &id) == ESPANK_SUCCESS && id <= SLURM_MAX_NORMAL_STEP_ID;
}

Step prepare_step(spank_t spank, const std::vector<std::string>& plugin_arguments) {
  // Slurm's pmi2 plugin sets it after this hook. One from before is an outer step's, and means nothing here.
  spank_unsetenv(spank, "PMI_FD");
  Step step = describe_step(spank);
  for (const char* name :
       {home_variable, multi_prog_variable, node_memory_variable, cpu_memory_variable, no_container_variable})
    spank_unsetenv(spank, name);
  if (listing_count() > 1) {
    step.findings += make_finding(
        Code::plugin_listed_twice, Severity::warning,
        text("plugstack.conf lists the plugin {} times, and only the first line counts", listing_count()),
        "Ask the admin to keep one line. presto-slots doctor shows where they are.");
  }
  try {
    const PluginSettings settings = parse_plugin_settings(plugin_arguments);
    step.request = given_request(settings);
    step.request =
        with_paths_expanded(request_for_tasks(step.request, step.slot_count()), variables_for_paths(step));
    step.helper = ask_for_launch(settings.socket,
                                 {.job_id = step.job_id,
                                  .step_id = step.step_id,
                                  .user_id = spank_item<uid_t>(spank, S_JOB_UID),
                                  .slots = step.slot_count(),
                                  .base_port = step.request.base_port},
                                 Deadline(daemon_patience));
    step.probe = open_probe_program();
    open_after_run_channel(step);
  } catch (...) {
    step.findings += finding_of_current_exception();
  }
  return step;
}

}  // namespace presto
