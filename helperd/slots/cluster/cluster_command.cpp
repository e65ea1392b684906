// presto-slots cluster: a coordinator and its workers inside a Slurm job.
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cctype>
#include <filesystem>
#include <thread>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/client/session_variables.hpp"
#include "helperd/host/program_path.hpp"
#include "helperd/slots/cluster/child_process.hpp"
#include "helperd/slots/cluster/cluster_status.hpp"
#include "helperd/slots/cluster/cluster_stop.hpp"
#include "helperd/slots/cluster/named_cluster.hpp"
#include "helperd/slots/cluster/running_cluster.hpp"
#include "helperd/start/start_contract.hpp"

namespace presto {
namespace {

constexpr int exit_client_not_found = 127;

ClusterRecord claim_folder(const std::string& folder, bool is_typed, const ClusterSettings& settings,
                           const Environment& environment, const Invocation& for_restart = {}) {
  ClusterRecord record{.folder = folder,
                       .job = job_name_for_slurm(environment),
                       .restarts = value_of(environment, "SLURM_RESTART_COUNT"),
                       .server = settings.server_uri(),
                       .is_guarded = settings.is_guarded,
                       .coordinator_node = settings.node.name,
                       .host = own_host_name(),
                       .grace_seconds = static_cast<int>(settings.grace.count()),
                       .settings = for_restart.values,
                       .repeated_settings = for_restart.lists};
  for (const std::string& etc : {settings.workers.etc, settings.coordinator.etc})
    check_run_folder_outside(etc, folder);
  claim_run_folder(record, is_typed);
  return record;
}

// The cluster's own status counts only where the client has not failed.
int stop_with(RunningCluster& cluster, int status) {
  return cluster.stop() || status != exit_fine ? status : exit_finding;
}

int run_cpu_setup(const ClusterSettings& settings, const ClusterRecord& main,
                  const Environment& environment) {
  if (settings.cpu_setup.empty()) return exit_fine;
  try {
    const ClusterSettings on_cpus = for_cpu_setup(settings);
    RunningCluster cluster(on_cpus,
                           claim_folder(main.path(cpu_setup_folder_name), false, on_cpus, environment),
                           environment, false);
    return stop_with(cluster, cluster.start());
  } catch (...) {
    print_findings({finding_of_current_exception()});
    return exit_finding;
  }
}

std::string for_shell(const std::string& word) {
  const bool is_plain = std::ranges::all_of(word, [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("/:._-").find(static_cast<char>(c)) != std::string_view::npos;
  });
  return is_plain ? word : text("'{}'", join(split(word, '\''), "'\\''"));
}

Findings take_down(ClusterRecord& record) {
  if (record.state == "down") return {};
  hold_stop_signals();
  expect_steps_within_reach(record);
  Findings findings = stop_cluster(record);
  if (std::optional<ClusterRecord> setup = running_cpu_setup(record)) findings += stop_cluster(*setup);
  pass_on_workers_log(record, LogLines::ours);
  return findings;
}

NodeNames nodes_of_cluster(const ClusterRecord& record) {
  NodeNames nodes;
  for (const StepRecord step = workers_step_record(record).value_or(StepRecord{});
       const NodeFacts& node : step.nodes)
    nodes.push_back(node.name);
  return nodes;
}

// `replaced` is taken down, but only once the new settings are known to be good.
int start_cluster(const Invocation& invocation, bool stays_up, std::optional<ClusterRecord> replaced = {}) {
  const Environment environment = parse_environment(environ);
  ClusterSettings settings =
      read_cluster_settings(invocation, environment, replaced ? nodes_of_cluster(*replaced) : NodeNames{});
  settings.output_is_for_eval = stays_up;
  const std::vector<std::string>& client = invocation.operands;
  // A set-up command may be what makes the client.
  if (!client.empty() && settings.setup.empty() && settings.cpu_setup.empty() &&
      find_program(client[0]).empty()) {
    print_findings({make_finding(
        Code::command_failed, text("the client {} is not a program that can be run here", client[0]),
        "Give its path from the job's working folder, and see that it is executable. To "
        "give it variables, begin with env NAME=VALUE.")});
    return exit_client_not_found;
  }
  if (invocation.has("dir") && invocation.get("dir").empty())
    refuse_usage("--dir is empty", "Give the path of a folder.");
  const std::string folder = wanted_run_folder(chosen_step_options(invocation, environment), environment);
  hold_stop_signals();
  Invocation for_restart = stays_up ? lasting_form(invocation, settings, environment) : Invocation{};
  if (stays_up)
    for_restart.values["dir"] = join(split(std::filesystem::absolute(folder).string(), '%'), "%%");
  if (replaced) {
    if (const CoordinatorConfig config(settings, replaced->folder); has_error(config.findings())) {
      print_findings(config.findings());
      return exit_finding;
    }
    print_findings(take_down(*replaced));
  }
  const ClusterRecord record =
      claim_folder(folder, invocation.has("dir") && !replaced, settings, environment, for_restart);
  if (replaced && replaced->folder != record.folder) {
    replaced->successor = record.folder;
    write_cluster_file(*replaced);
  }
  int status = run_cpu_setup(settings, record, environment);
  RunningCluster cluster(settings, record, environment, stays_up);
  if (status == exit_fine) status = cluster.start();
  if (status == exit_fine && !client.empty()) status = cluster.run_client(client);
  if (status != exit_fine || !stays_up) return stop_with(cluster, status);
  print_output(text("export PRESTO_SERVER={}\nexport PRESTO_RUN_DIR={}\n", for_shell(cluster.server()),
                    for_shell(record.folder)));
  if (cluster.session() != value_of(environment, session_variable)) {
    print_output(text("export {}={}\nexport {}={}\n", session_variable, for_shell(cluster.session()),
                      added_session_variable,
                      for_shell(cluster.session() == settings.session ? "" : cudf_exchange_setting())));
  }
  return exit_fine;
}

int restart_cluster(const Invocation& typed) {
  const Environment environment = parse_environment(environ);
  const ClusterRecord earlier = last_successor(named_cluster(typed, environment));
  if (earlier.settings.empty() || earlier.job != job_name_for_slurm(environment)) {
    throw Refusal(make_finding(
        Code::cluster_unknown,
        text("the cluster in {} is not one that cluster up has started in this job", earlier.folder),
        text("Run this in the shell of job {}, or use cluster down and cluster up.", earlier.job)));
  }
  Invocation invocation = typed;
  invocation.values.erase("dir");
  OptionValues kept = earlier.settings;
  // A new size must not be held to the old one's other bound.
  if (typed.has("nodes")) kept.erase("min-nodes");
  invocation.values.merge(kept);
  for (const auto& [name, values] : earlier.repeated_settings)
    invocation.lists[name].insert(invocation.lists[name].begin(), values.begin(), values.end());
  return start_cluster(invocation, true, earlier);
}

// `eval "$(presto-slots cluster up)"` has the status of what was printed, and the queries that follow would
// go to an earlier cluster.
int start_for_eval(const Invocation& invocation, bool is_restart) {
  const auto fail_eval = [] {
    struct stat output {};
    if (::fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode))
      print_output("unset PRESTO_SERVER; false\n");
  };
  try {
    const int status = is_restart ? restart_cluster(invocation) : start_cluster(invocation, true);
    if (status != exit_fine) fail_eval();
    return status;
  } catch (...) {
    fail_eval();
    throw;
  }
}

int run_cluster_status(const Invocation& invocation) {
  const Environment environment = parse_environment(environ);
  ClusterRecord record = named_cluster(invocation, environment);
  const bool is_json = invocation.has("json");
  for (RailWatch rails(environment, invocation.has("watch"));; record = read_cluster_file(record.folder)) {
    const Deadline next_look(std::chrono::seconds(2));
    const ClusterStatus status = look_at_cluster(record, environment, rails);
    if (rails.repeats() && !is_json && ::isatty(STDOUT_FILENO) != 0) print_output("\033[H\033[2J");
    print_output(is_json ? status_json(status, rails.repeats())
                         : (rails.repeats() ? nodes_table(status) : status_table(status)));
    if (!is_json) print_findings(status.findings);
    if (!rails.repeats() || status.state == "down") return status.state == "up" ? exit_fine : exit_finding;
    std::this_thread::sleep_until(next_look.at());
  }
}

int run_cluster_down(const Invocation& invocation) {
  const std::optional<int> grace = invocation.integer("grace", 0, max_cluster_seconds);
  ClusterRecord record = last_successor(cluster_to_stop(invocation, parse_environment(environ)));
  record.grace_seconds = grace.value_or(record.grace_seconds);
  const Findings findings = take_down(record);
  print_findings(findings);
  if (has_error(findings)) return exit_finding;
  print_message(text("presto: the cluster in {} is down\n", record.folder));
  return exit_fine;
}

// The cluster itself names the coordinator.
std::vector<std::string> cluster_request_options() {
  std::vector<std::string> names = all_request_options();
  std::erase(names, "coordinator");
  return names;
}

Argument named_folder_argument() {
  return {"dir", "DIR",
          "The cluster's run folder (default: PRESTO_RUN_DIR, or that of the job's latest cluster)."};
}

const std::array<CommandRegistration, 6> cluster_registrations{
    CommandRegistration(
        {.name = "cluster", .summary = "Start, watch and stop a Presto cluster inside a Slurm job."}),
    CommandRegistration({
        .name = "cluster run",
        .summary = "Start a cluster on the job's nodes, run a client against it, and stop it.",
        .request_options = cluster_request_options(),
        .arguments = cluster_arguments(),
        .operands =
            Argument{"CLIENT", "",
                     "The client's command line. With none, the cluster only shows that it comes up."},
        .operands_end_options = true,
        .run = [](const Invocation& invocation) { return start_cluster(invocation, false); },
    }),
    CommandRegistration({
        .name = "cluster up",
        .summary = "Start a cluster on the job's nodes, leave it running, and print its URI and run folder.",
        .request_options = cluster_request_options(),
        .arguments = cluster_arguments(),
        .run = [](const Invocation& invocation) { return start_for_eval(invocation, false); },
    }),
    CommandRegistration({
        .name = "cluster restart",
        .summary =
            "Take a cluster down, and start it with the same settings and those given now. --dir names it.",
        .request_options = cluster_request_options(),
        .arguments = cluster_arguments(),
        .run = [](const Invocation& invocation) { return start_for_eval(invocation, true); },
    }),
    CommandRegistration({
        .name = "cluster status",
        .summary = "Show the state of each server and rail. Exits 0 only if all are up.",
        .arguments =
            {named_folder_argument(),
             {"json", "", "Print JSON."},
             {"watch", "",
              "Show each node's servers, rails and rates every two seconds, until the cluster is down."}},
        .run = run_cluster_status,
    }),
    CommandRegistration({
        .name = "cluster down",
        .summary = "Stop a cluster, and return when its ports and GPUs are free.",
        .arguments = {named_folder_argument(),
                      {"grace", "S", "Seconds from SIGTERM to SIGKILL (default: as given to up)."}},
        .run = run_cluster_down,
    }),
};

}  // namespace
}  // namespace presto
