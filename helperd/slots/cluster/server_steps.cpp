#include "helperd/slots/cluster/server_steps.hpp"

#include <algorithm>
#include <filesystem>
#include <iterator>

#include "common/base/format.hpp"
#include "common/base/host_range.hpp"
#include "common/base/strings.hpp"
#include "common/presto/cluster_variables.hpp"
#include "common/presto/config_overrides.hpp"
#include "common/presto/template_files.hpp"
#include "common/system/installation.hpp"
#include "helperd/host/gate.hpp"
#include "helperd/slots/cluster/apptainer_image.hpp"
#include "helperd/slots/cluster/cluster_access.hpp"
#include "helperd/start/start_contract.hpp"

namespace presto {
namespace {

std::filesystem::path start_program() {
  return std::filesystem::path(installed_probe_path()).replace_filename(start_program_name);
}

// A worker's config is rendered inside its container, so these folders keep their paths there.
std::string mounts_of(const ClusterSettings& settings, const ServerSettings& server,
                      const std::string& run_folder) {
  std::vector<std::string> folders{start_program().parent_path(), settings.config};
  if (!lies_within(server.etc, settings.config)) folders.push_back(server.etc);
  folders.push_back(run_folder);
  std::vector<std::string> mounts;
  for (const std::string& folder : folders) {
    if (folder.find_first_of(",:") != std::string::npos) {
      refuse_usage(
          text("{} cannot be mounted into an image, since its name holds a comma or a colon", folder),
          "Rename the folder, or use another.");
    }
    mounts.push_back(text("{0}:{0}", folder));
  }
  if (!settings.mounts.empty()) mounts.push_back(settings.mounts);
  if (&server == &settings.workers && settings.outline.has_efa)
    mounts.emplace_back("/dev/infiniband:/dev/infiniband");
  return join(mounts, ",");
}

StepCommand cluster_step(const ClusterSettings& settings, const std::string& run_folder,
                         const Environment& environment) {
  // We watch the servers ourselves. At the end, srun must not kill a worker that is still writing its profile
  // because another has gone.
  StepCommand step{{"srun", "--overlap", "--export=ALL", "--kill-on-bad-exit=0", "--wait=0"},
                   environment_for_steps(environment)};
  step.environment[run_folder_variable] = run_folder;
  step.environment[cluster_grace_variable] = std::to_string(settings.grace.count());
  return step;
}

void put_on_coordinator_node(StepCommand& step, const ClusterSettings& settings, const char* name) {
  std::erase_if(step.environment, [](const auto& variable) { return asks_for_gpus(variable.first); });
  std::ranges::copy(one_task_on(settings.node.name), std::back_inserter(step.words));
  step.words.insert(step.words.end(), {text("--job-name={}", name), "--gres=none"});
}

StepCommand server_step(const ClusterSettings& settings, const ServerSettings& server,
                        const std::string& run_folder, const Environment& environment) {
  StepCommand step = cluster_step(settings, run_folder, environment);
  if (settings.is_guarded) step.words.emplace_back("--presto-guard");
  step.environment[guarded_variable] = settings.is_guarded ? "1" : "";
  for (const auto& [name, value] : server.env_file) step.environment[env_file_prefix + name] = value;
  if (server.image.empty() || is_apptainer_image(server.image)) return step;
  step.words.push_back("--container-image=" + server.image);
  step.words.push_back("--container-mounts=" + mounts_of(settings, server, run_folder));
  // These tell enroot's hooks what to bring into the image. Without GPUs, the hook for them fails.
  const bool is_worker = &server == &settings.workers;
  step.environment.try_emplace("NVIDIA_VISIBLE_DEVICES", is_worker && settings.is_gpu_build ? "all" : "void");
  step.environment.try_emplace("NVIDIA_DRIVER_CAPABILITIES", "compute,utility");
  if (is_worker && settings.outline.has_mellanox)
    step.environment.try_emplace("MELLANOX_VISIBLE_DEVICES", "all");
  return step;
}

// It ends srun's options.
void add_start_program(StepCommand& step, const ClusterSettings& settings, const ServerSettings& server,
                       const std::string& run_folder) {
  if (is_apptainer_image(server.image)) {
    std::ranges::move(
        apptainer_words(server.image, mounts_of(settings, server, run_folder),
                        &server == &settings.workers && settings.is_gpu_build, step.environment),
        std::back_inserter(step.words));
  }
  step.words.push_back(start_program());
}

void add_plugin_options(std::vector<std::string>& words, OptionValues step_options,
                        const std::string& folder) {
  step_options["dir"] = join(split(folder, '%'), "%%");
  for (const auto& [name, value] : step_options)
    words.push_back(text("--presto-{}{}{}", name, value.empty() ? "" : "=", value));
}

void add_nodes(std::vector<std::string>& words, const NodeNames& nodes) {
  words.insert(words.end(), {text("--nodes={}", nodes.size()), "--nodelist=" + host_range(nodes)});
}

}  // namespace

std::string coordinator_note_path(const std::string& run_folder) {
  return text("{}/{}/for-coordinator", run_folder, gate_folder_name);
}

StepCommand gate_step(const ClusterSettings& settings, const std::string& run_folder,
                      const std::string& secret, const Environment& environment) {
  StepCommand step = cluster_step(settings, run_folder, environment);
  put_on_coordinator_node(step, settings, "gate");
  step.environment[gate_secret_variable] = secret;
  step.words.insert(step.words.end(), {relay_program(), "gate", settings.server_uri()});
  return step;
}

StepCommand workers_step(const ClusterSettings& settings, const std::string& run_folder,
                         const CoordinatorConfig& coordinator, const Environment& environment) {
  StepCommand step = server_step(settings, settings.workers, run_folder, environment);
  auto& [words, variables] = step;
  OptionValues options = settings.step_options;
  options["etc"] = settings.workers.etc;
  options["coordinator"] = settings.server_uri();
  add_plugin_options(words, options, run_folder);
  if (!settings.pool.is_whole_job()) add_nodes(words, settings.pool.chosen());
  words.insert(words.end(), {"--job-name=workers", "--task-epilog=" + start_program().string()});
  add_start_program(step, settings, settings.workers, run_folder);
  words.emplace_back(settings.kind == WorkerKind::gpu ? "gpu-worker" : "worker");
  // The probe looks for UCX where this program does.
  const std::string& program = settings.kind == WorkerKind::java ? settings.launcher : settings.native_server;
  if (value_of(variables, "PRESTO_WORKER_PROGRAM").empty()) variables["PRESTO_WORKER_PROGRAM"] = program;
  words.push_back(program);
  if (settings.kind == WorkerKind::java) words.emplace_back("run");

  std::vector<std::string> overrides = settings.workers.overrides;
  // In some builds, a query without the session property uses the exchange.
  if (settings.kind == WorkerKind::gpu && settings.cudf_exchange == CudfExchange::nobody)
    overrides.emplace_back("cudf.exchange=false");
  overrides.push_back("node.environment=" + coordinator.identity());
  variables[overrides_variable] = join(overrides, "\n");
  variables[coordinator_node_variable] = settings.node.name;
  variables[coordinator_note_variable] = coordinator_note_path(run_folder);
  variables[coordinator_memory_variable] = std::to_string(coordinator.memory_mb());
  variables[wrapper_variable] = settings.wrapper;
  variables[wrapped_workers_variable] = settings.wrapped_workers;
  return step;
}

StepCommand trial_step(const ClusterSettings& settings, const std::string& folder,
                       const CoordinatorConfig& coordinator, const Environment& environment) {
  StepCommand step = workers_step(settings, folder, coordinator, environment);
  step.words.erase(std::ranges::find(step.words, "--job-name=workers"), step.words.end());
  std::erase(step.words, "--presto-record");
  add_nodes(step.words, settings.pool.usable());
  step.words.emplace_back("--job-name=trial");
  add_start_program(step, settings, settings.workers, folder);
  step.words.back() = "true";
  return step;
}

StepCommand survey_step(OptionValues step_options, const std::string& folder, const NodeNames& nodes,
                        const Environment& environment) {
  StepCommand step{{"srun", "--overlap", "--export=ALL"}, environment_for_steps(environment)};
  add_plugin_options(step.words, std::move(step_options), folder);
  add_nodes(step.words, nodes);
  step.words.insert(step.words.end(), {"--job-name=survey", "true"});
  return step;
}

StepCommand coordinator_step(const ClusterSettings& settings, const std::string& run_folder,
                             const Environment& environment) {
  StepCommand step = server_step(settings, settings.coordinator, run_folder, environment);
  const std::string folder = text("{}/{}", run_folder, coordinator_folder_name);
  put_on_coordinator_node(step, settings, "coordinator");
  step.environment[coordinator_port_variable] = std::to_string(settings.port);
  add_start_program(step, settings, settings.coordinator, run_folder);
  // The last three repeat its config, for a launcher script that reads them from its arguments.
  step.words.insert(step.words.end(),
                    {"coordinator", settings.launcher, "run", text("--etc-dir={}/etc", folder),
                     text("--data-dir={}/data", folder), text("-Dhttp-server.http.port={}", settings.port),
                     "-Ddiscovery.uri=" + settings.server_uri()});
  return step;
}

}  // namespace presto
