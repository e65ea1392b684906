#include "helperd/slots/cluster/cluster_settings.hpp"

#include <array>
#include <filesystem>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/http_uri.hpp"
#include "common/model/path_pattern.hpp"
#include "common/model/ports.hpp"
#include "common/presto/config_keys.hpp"
#include "common/presto/config_overrides.hpp"
#include "common/presto/data_size.hpp"
#include "common/system/files.hpp"
#include "common/system/installation.hpp"
#include "helperd/client/session_variables.hpp"
#include "helperd/slots/cluster/batch_template.hpp"
#include "helperd/slots/cluster/env_file.hpp"

namespace presto {
namespace {

constexpr int default_coordinator_port = 8080;
constexpr int default_start_seconds = 600;
constexpr int default_grace_seconds = 30;
constexpr int profiler_grace_seconds = 600;
constexpr double least_heap_mb = 64;

struct ClusterOption {
  const char* name;
  const char* value;
  const char* variable;
  const char* help;
};

constexpr std::array<ClusterOption, 26> cluster_options{{
    {"grace", "S", "PRESTO_GRACE",
     "Seconds from SIGTERM to SIGKILL at the end (default 30, or 600 with a wrapper)."},
    {"nodes", "N", "", "Run on exactly N sound nodes of the job, and replace any that is refused."},
    {"min-nodes", "N", "", "Run on all the job's sound nodes, or on up to --nodes, if there are at least N."},
    {"exclude", "LIST", "", "Run on none of these nodes, such as gpu[17,203]."},
    {"kind", "cpu|gpu", "", "The kind of native worker (default: gpu if the job has GPUs)."},
    {"config", "DIR", "PRESTO_CONFIG",
     "The folder of the servers' config folders (default: config/ beside the template, or here, or the "
     "installed one)."},
    {"set", "KEY=VALUE", "",
     "Set a key for the workers; may be repeated. catalog/NAME.properties:KEY=VALUE sets one in a catalog."},
    {"coordinator-set", "KEY=VALUE", "", "The same for the coordinator."},
    {"coordinator-port", "PORT", "PRESTO_COORDINATOR_PORT", "The coordinator's HTTP port (default 8080)."},
    {"coordinator-heap", "SIZE", "PRESTO_COORDINATOR_HEAP",
     "The coordinator's heap, such as 16g (default: its -Xmx, or a fifth of its node up to 31g)."},
    {"launcher", "PROGRAM", "PRESTO_LAUNCHER",
     "Starts the Java servers (default /opt/presto-server/bin/launcher)."},
    {"native-server", "PROGRAM", "PRESTO_NATIVE_SERVER", "The native worker (default presto_server)."},
    {"worker-image", "IMAGE", "PRESTO_WORKER_IMAGE",
     "Run the workers from this image, through pyxis or Apptainer."},
    {"coordinator-image", "IMAGE", "PRESTO_COORDINATOR_IMAGE", "Run the coordinator from this image."},
    {"mounts", "SRC:DST,...", "PRESTO_MOUNTS", "More mounts for both images."},
    {"env-file", "FILE", "PRESTO_WORKER_ENV_FILE",
     "Variables for the workers, in bash's syntax. They beat the image's."},
    {"coordinator-env-file", "FILE", "PRESTO_COORDINATOR_ENV_FILE", "The same for the coordinator."},
    {"wrapper", "COMMAND", "PRESTO_WRAPPER",
     "Words to put before a worker's command, such as a profiler's. $PRESTO_WORKER_DIR in them is that "
     "worker's folder."},
    {"wrapped-workers", "IDS|all", "PRESTO_WRAPPED_WORKERS",
     "The workers that get the wrapper, such as 0,4-7 (default 0)."},
    {"setup", "COMMAND", "PRESTO_SETUP", "A shell command to run once the cluster is up, before any client."},
    {"cpu-setup", "COMMAND", "PRESTO_CPU_SETUP",
     "A shell command to run first, on a cluster of CPU workers of its own, such as ANALYZE for a GPU "
     "cluster."},
    {"cudf-exchange", "auto|client|off", "",
     "Who turns the cuDF exchange on for queries: the coordinator (auto), only a client that sends "
     "PRESTO_SESSION, or nobody."},
    {"start-timeout", "S", "PRESTO_START_TIMEOUT",
     "Give up on the start after this many seconds (default 600)."},
    {"open", "", "",
     "Leave the ports unguarded, so that anyone who reaches them can use the cluster as you."},
    {"no-record", "", "", "Keep no queries, and start the workers without --presto-record."},
    {"template", "FILE", "", "For the sbatch templates: the script that makes this call."},
}};

Argument argument_of(const ClusterOption& option) {
  const std::string_view variable = option.variable;
  return {option.name, option.value,
          variable.empty() ? option.help : text("{} Variable: {}.", option.help, variable),
          std::string_view(option.value) == "KEY=VALUE"};
}

// Puts each option's variable in its place where it is not typed.
Invocation with_variables(Invocation invocation, const Environment& environment) {
  for (const ClusterOption& option : cluster_options) {
    const std::string value = value_of(environment, option.variable);
    if (!value.empty()) invocation.values.try_emplace(option.name, value);
  }
  return invocation;
}

template <typename Value>
Value choice_of(const Invocation& invocation, const std::string& name,
                const std::map<std::string, Value>& choices) {
  const auto found = choices.find(invocation.get(name));
  if (found != choices.end()) return found->second;
  const auto option = std::ranges::find(cluster_options, name, &ClusterOption::name);
  refuse_usage(text("--{} cannot be '{}'", name, invocation.get(name)),
               text("Give one of {}.", option->value));
}

std::string find_config(const Invocation& invocation, const Environment& environment) {
  std::string config = invocation.get("config");
  std::string templates = installation_prefix() + "/share/spank-presto/sbatch";
  if (config.empty() && invocation.has("template")) {
    templates = folder_of_template(invocation.get("template"), environment);
  } else if (!real_path("config/coordinator-native").empty() ||
             !real_path("config/coordinator-java").empty()) {
    templates = ".";
  }
  if (config.empty() && !templates.empty()) config = templates + "/config";
  if (std::string real = real_path(expand_home(config, environment)); !real.empty()) return real;
  throw Refusal(make_finding(
      Code::cluster_config_missing,
      config.empty() ? "Slurm does not tell where the template lies" : "there is no folder " + config,
      "Copy the whole folder of templates, with config/ in it, or name that folder with "
      "--config or PRESTO_CONFIG."));
}

std::vector<std::string> checked_overrides(const Invocation& invocation, const std::string& option) {
  if (!invocation.lists.contains(option)) return {};
  for (const std::string& setting : invocation.lists.at(option)) {
    const auto change = parse_override(setting);
    if (!change) {
      refuse_usage(text("--{} cannot be '{}'", option, setting.substr(0, setting.find('='))),
                   "Give KEY=VALUE on one line, or catalog/NAME.properties:KEY=VALUE.");
    }
    const bool is_ours = change->key == "discovery.uri" || change->key == "http-server.http.port" ||
                         change->key == "node.data-dir" ||
                         (option == "set" && (identity_key_names({}).contains(change->key) ||
                                              change->key == "cudf.exchange.server.port"));
    if (is_ours) {
      refuse_usage(text("--{} cannot set {}, which each server gets from its place in the cluster", option,
                        change->key),
                   "Choose ports with --port and --coordinator-port, addresses with --address, and folders "
                   "with --dir.");
    }
  }
  return invocation.lists.at(option);
}

// pyxis takes a name that begins with neither / nor . for one in a registry.
std::string checked_image(const Invocation& invocation, const std::string& option) {
  std::string image = invocation.get(option);
  const bool is_marked =
      image.starts_with('/') || image.starts_with('.') || image.find("://") != std::string::npos;
  if (is_marked || !(image.ends_with(".sqsh") || image.ends_with(".squashfs") || image.ends_with(".sif")))
    return image;
  if (real_path(image).empty()) {
    refuse_usage(text("--{} names {}, and there is no such file here", option, image),
                 "Give the image's whole path.");
  }
  return std::filesystem::absolute(image);
}

ServerSettings server_settings(const Invocation& invocation, const std::string& prefix,
                               const std::string& image_option) {
  const std::string env_file = invocation.get(prefix + "env-file");
  return {.image = checked_image(invocation, image_option),
          .overrides = checked_overrides(invocation, prefix + "set"),
          .env_file = env_file.empty() ? Environment{} : read_env_file(env_file)};
}

std::int64_t heap_mb_of(const Invocation& invocation) {
  if (!invocation.has("coordinator-heap")) return 0;
  const double megabytes = megabytes_in(invocation.get("coordinator-heap")).value_or(0);
  if (megabytes >= least_heap_mb && megabytes < (1U << 30U)) return static_cast<std::int64_t>(megabytes);
  refuse_usage(text("--coordinator-heap cannot be '{}'", invocation.get("coordinator-heap")),
               "Give a size with its unit, such as 16g.");
}

std::string users_session(const Environment& environment) {
  std::vector<std::string> entries = split(value_of(environment, session_variable), ',');
  std::erase(entries, value_of(environment, added_session_variable));
  return join(entries, ",");
}

ClusterSettings plain_settings(const Invocation& invocation, const Environment& environment) {
  const int grace = invocation.get("wrapper").empty() ? default_grace_seconds : profiler_grace_seconds;
  ClusterSettings settings{
      .workers = server_settings(invocation, "", "worker-image"),
      .coordinator = server_settings(invocation, "coordinator-", "coordinator-image"),
      .port = invocation.integer("coordinator-port", 1, highest_port).value_or(default_coordinator_port),
      .is_guarded = !invocation.has("open"),
      .coordinator_heap_mb = heap_mb_of(invocation),
      .launcher = invocation.get("launcher", "/opt/presto-server/bin/launcher"),
      .native_server = invocation.get("native-server", "presto_server"),
      .mounts = invocation.get("mounts"),
      .wrapper = invocation.get("wrapper"),
      .wrapped_workers = invocation.get("wrapped-workers", "0"),
      .setup = invocation.get("setup"),
      .cpu_setup = invocation.get("cpu-setup"),
      .session = users_session(environment),
      .cudf_exchange = choice_of<CudfExchange>(invocation, "cudf-exchange",
                                               {{"", CudfExchange::coordinator},
                                                {"auto", CudfExchange::coordinator},
                                                {"client", CudfExchange::client},
                                                {"off", CudfExchange::nobody}}),
      .start_timeout = std::chrono::seconds(
          invocation.integer("start-timeout", 0, max_cluster_seconds).value_or(default_start_seconds)),
      .grace = std::chrono::seconds(invocation.integer("grace", 0, max_cluster_seconds).value_or(grace))};
  if (settings.wrapped_workers != "all" && IdSet::parse(settings.wrapped_workers).value_or(IdSet{}).empty()) {
    refuse_usage(text("--wrapped-workers cannot be '{}'", settings.wrapped_workers),
                 "Give all, or worker ids such as 0,4-7.");
  }
  return settings;
}

// Settles the kind of worker, and how many a node has.
void choose_workers(ClusterSettings& settings, const Invocation& invocation, const Environment& environment,
                    const NodeNames& preferred_nodes) {
  OptionValues& options = settings.step_options;
  const Request request = Invocation{options}.request();
  std::optional<WorkerKind> kind = choice_of<std::optional<WorkerKind>>(
      invocation, "kind", {{"", std::nullopt}, {"cpu", WorkerKind::cpu}, {"gpu", WorkerKind::gpu}});
  if (request.engine == Engine::java) kind = WorkerKind::java;
  if (!kind && !request.gpus) kind = WorkerKind::cpu;

  settings.pool = NodePool(invocation, environment, preferred_nodes);
  settings.node = choose_coordinator_node(settings.pool.chosen(), environment);
  if (!kind || request.workers == 0 || !settings.workers.image.empty())
    settings.outline = outline_of_nodes(settings.pool.usable(), environment);
  settings.kind = kind.value_or(settings.outline.gpus > 0 ? WorkerKind::gpu : WorkerKind::cpu);
  settings.is_gpu_build = settings.kind == WorkerKind::gpu;
  const int natural =
      settings.kind == WorkerKind::gpu ? std::max(settings.outline.gpus, 1) : settings.outline.numa_nodes;
  options.try_emplace("workers", std::to_string(request.workers > 0 ? request.workers : natural));
  if (settings.kind == WorkerKind::cpu) options["gpus"] = "off";
}

}  // namespace

std::string ClusterSettings::server_uri() const {
  return "http://" + authority_of(node.address, port);
}

std::vector<Argument> cluster_arguments() {
  std::vector<Argument> arguments;
  for (const ClusterOption& option : cluster_options) arguments.push_back(argument_of(option));
  return arguments;
}

OptionValues chosen_step_options(const Invocation& invocation, const Environment& environment) {
  OptionValues all = invocation.values;
  all.merge(job_options(environment));
  all.merge(options_of_template(invocation.get("template")));
  std::erase_if(
      all, [](const auto& value) { return std::ranges::count(options(), value.first, &Option::name) == 0; });
  return all;
}

ClusterSettings read_cluster_settings(const Invocation& typed, const Environment& environment,
                                      const NodeNames& preferred_nodes) {
  const Invocation invocation = with_variables(typed, environment);
  ClusterSettings settings = plain_settings(invocation, environment);
  OptionValues& options = settings.step_options = chosen_step_options(invocation, environment);
  const std::string etc = options.contains("etc") ? expand_home(options.at("etc"), environment) : "";
  for (const char* ours : {"dir", "etc", "coordinator", "record"}) options.erase(ours);
  choose_workers(settings, invocation, environment, preferred_nodes);
  // Only now, since the options are checked together above, where the run folder is not among them.
  if (!invocation.has("no-record")) options["record"] = "";

  settings.config = find_config(invocation, environment);
  const bool is_java = settings.kind == WorkerKind::java;
  const char* kind = is_java ? "java" : (settings.kind == WorkerKind::gpu ? "gpu" : "cpu");
  settings.workers.etc = std::filesystem::weakly_canonical(
      std::filesystem::absolute(etc.empty() ? text("{}/worker-{}", settings.config, kind) : etc));
  settings.coordinator.etc = settings.config + (is_java ? "/coordinator-java" : "/coordinator-native");
  return settings;
}

Invocation lasting_form(const Invocation& typed, const ClusterSettings& settings,
                        const Environment& environment) {
  Invocation lasting = with_variables(typed, environment);
  for (auto& [name, value] : lasting.values) {
    const bool is_program = name == "launcher" || name == "native-server";
    const bool is_path =
        name.ends_with("env-file") || name == "template" ||
        (is_program && value.find('/') != std::string::npos) ||
        (name.ends_with("-image") && !real_path(value).empty() && value.find('.') != std::string::npos);
    if (is_path && !value.empty()) value = std::filesystem::absolute(value);
  }
  lasting.values["config"] = settings.config;
  if (lasting.has("etc")) lasting.values["etc"] = settings.workers.etc;
  return lasting;
}

ClusterSettings for_cpu_setup(ClusterSettings settings) {
  settings.setup = std::exchange(settings.cpu_setup, "");
  settings.wrapper.clear();
  if (settings.kind != WorkerKind::gpu) return settings;
  settings.kind = WorkerKind::cpu;
  for (const char* of_fabric : {"rails", "verify"}) settings.step_options.erase(of_fabric);
  settings.step_options["gpus"] = settings.step_options["ucx"] = "off";
  // The GPU workers' own template, since their catalogs are the ones that find the tables.
  settings.workers.overrides.emplace_back("cudf.enabled=false");
  return settings;
}

}  // namespace presto
