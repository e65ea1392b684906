#include "helperd/slots/cluster/running_cluster.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <thread>
#include <utility>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/model/http_uri.hpp"
#include "common/run_folder/run_folder.hpp"
#include "common/system/files.hpp"
#include "common/system/messages_to_user.hpp"
#include "common/system/random.hpp"
#include "helperd/client/session_variables.hpp"
#include "helperd/client/statement_client.hpp"
#include "helperd/client/step_liveness.hpp"
#include "helperd/host/program_output.hpp"
#include "helperd/slots/cluster/child_process.hpp"
#include "helperd/slots/cluster/cluster_access.hpp"
#include "helperd/slots/cluster/cluster_stop.hpp"
#include "helperd/slots/cluster/query_keeper.hpp"
#include "helperd/slots/cluster/step_tries.hpp"
#include "helperd/start/start_contract.hpp"

namespace presto {
namespace {

constexpr std::chrono::milliseconds refusal_tick{100};
constexpr std::chrono::milliseconds gate_tick{20};
constexpr std::chrono::seconds log_reading_time{5};
constexpr std::chrono::seconds refusal_time{5};
constexpr std::chrono::seconds property_answer_time{60};
// Nothing has run that a profiler would need time to write down.
constexpr int failed_start_grace_seconds = 5;

void check_wrapped_workers(const ClusterSettings& settings, const StepRecord& step) {
  const IdSet chosen = IdSet::parse(settings.wrapped_workers).value_or(IdSet{0});
  if (settings.wrapper.empty() || chosen.back() < std::ssize(step.workers)) return;
  throw Refusal(make_finding(Code::option_invalid,
                             text("--wrapped-workers names worker {}, and the cluster has {}", chosen.back(),
                                  counted(step.workers.size(), "worker")),
                             "Give ids from 0 to one less than that."));
}

}  // namespace

RunningCluster::RunningCluster(ClusterSettings settings, ClusterRecord record, const Environment& environment,
                               bool outlives_us)
    : settings_(std::move(settings)),
      record_(std::move(record)),
      environment_(environment),
      outlives_us_(outlives_us),
      wait_{record_.folder, Deadline(settings_.start_timeout), "--start-timeout",
            [this] { return watch_.find_interruption(); }},
      session_(settings_.session) {}

int RunningCluster::start() {
  try {
    bool is_up = bring_up();
    while (!is_up && prepare_another_try()) is_up = bring_up();
    add_to_step_file(record_.folder, settings_.pool.warnings());
    if (is_up) return run_setup();
  } catch (...) {
    faults_ += finding_of_current_exception();
  }
  return watch_.status_of_failure();
}

int RunningCluster::run_setup() {
  if (settings_.setup.empty()) return exit_fine;
  const int status = run_watched({"bash", "-c", settings_.setup}, "", !outlives_us_);
  if (status != exit_fine && faults_.empty()) {
    faults_ += make_finding(Code::setup_failed, text("the set-up command has ended with status {}", status),
                            "Its output is above. It is what --setup, --cpu-setup or their variables give.");
  }
  return status;
}

int RunningCluster::run_client(const std::vector<std::string>& words) {
  try {
    return run_watched(words, session_, false);
  } catch (...) {
    faults_ += finding_of_current_exception();
    return exit_finding;
  }
}

// The coordinator's config follows the workers' plan, so it starts when that is made, while the checks run.
bool RunningCluster::bring_up() {
  const CoordinatorConfig config(settings_, record_.folder);
  if (has_error(config.findings())) {
    faults_ = config.findings();
    return false;
  }
  if (!std::exchange(has_tried_, true)) print_findings(config.findings());
  try {
    open_gate();
  } catch (const Refusal& refusal) {
    faults_ = {refusal.finding()};
    return false;
  }
  start_srun(workers_step(settings_, record_.folder, config, environment_), workers_log_name,
             record_.workers);
  const StepRecord step = await_step_file(wait_, [&] {
    try {
      start_coordinator_once(config);
    } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): told after the verdict, which may explain it
    }
  });
  if (has_error(step.findings)) {
    take_refusal(step);
    return false;
  }
  record_.workers.step = static_cast<int>(step.step_id);
  check_wrapped_workers(settings_, step);

  const std::optional<CoordinatorNote> note = start_coordinator_once(config);
  if (!note) {
    throw Refusal(make_finding(
        Code::run_folder_unusable,
        text("{} has not written {}", settings_.node.name, coordinator_note_path(record_.folder)),
        "Make room there, and see that the node's plugin is of this command's release."));
  }
  if (!await_servers(step)) return false;
  if (note->cudf_exchange && settings_.cudf_exchange != CudfExchange::nobody &&
      !settle_cudf_exchange(config, step, *note))
    return false;
  record_.state = "up";
  write_cluster_file(record_);
  if (settings_.step_options.contains("record")) start_keeping_queries(record_, environment_);
  return true;
}

void RunningCluster::take_refusal(const StepRecord& step) {
  // Let srun say why, which it does once all tasks have left. And a coordinator stops cleanly only by its id.
  const auto is_unsettled = [&] {
    const ServerStep coordinator(record_, ServerStep::Of::coordinator);
    return ServerStep(record_, ServerStep::Of::workers).is_running() ||
           (coordinator.is_running() && coordinator.id() < 0);
  };
  for (const Deadline deadline(refusal_time); !watch_.has_signal() && is_unsettled() && !deadline.passed();)
    std::this_thread::sleep_for(refusal_tick);
  const bool has_ended = step.findings.front().code == Code::server_ended;
  const Findings of_srun = has_ended ? node_errors_in_log(record_.path(workers_log_name)) : Findings{};
  faults_ = of_srun.empty() ? step.findings : of_srun;
  logs_explain_faults_ = step.job_id == 0 && of_srun.empty();
  if (!logs_explain_faults_) pass_on_workers_log(record_, LogLines::none);
}

bool RunningCluster::prepare_another_try() {
  const Findings errors = watch_.has_signal() ? Findings{} : bad_nodes_.find(faults_, logs_explain_faults_);
  if (errors.empty()) return false;
  NodePool& pool = settings_.pool;
  if (!pool.can_leave_out(errors)) {
    faults_ += pool.way_on(errors);
    return false;
  }
  pool.leave_out(errors);
  faults_.clear();
  logs_explain_faults_ = false;
  ClusterRecord failed = record_;
  failed.grace_seconds = std::min(failed.grace_seconds, failed_start_grace_seconds);
  stop_try(failed);  // a step may linger on a node that hangs, and holds nothing on the others
  set_try_aside(record_.folder);
  make_cluster_folders(record_);
  settings_.node = choose_coordinator_node(pool.chosen(), environment_);
  record_.server = settings_.server_uri();
  record_.coordinator_node = settings_.node.name;
  record_.gate = record_.workers = record_.coordinator = {};
  record_.workers_log_shown = 0;
  wait_.deadline = Deadline(settings_.start_timeout);
  return true;
}

void RunningCluster::open_gate() {
  const std::string secret = random_word();
  start_srun(gate_step(settings_, record_.folder, secret, environment_), gate_log_name, record_.gate);
  for (; !enter_gate(record_, secret); std::this_thread::sleep_for(gate_tick)) {
    const std::optional<Finding> interruption = watch_.find_interruption();
    if (!interruption && !wait_.deadline.passed()) continue;
    if (interruption && interruption->code == Code::cluster_interrupted) throw Refusal(*interruption);
    const std::string log = read_attribute(record_.path(gate_log_name));
    if (const Findings dead = find_failed_launch(log); !dead.empty()) throw Refusal(dead.front());
    print_message(log + '\n');
    throw Refusal(make_finding(
        Code::cluster_not_up,
        text("the cluster's first step, its gate, has not begun on {}", settings_.node.name),
        interruption ? "See the lines above." : "See the lines above, or raise --start-timeout."));
  }
  server_ = server_for_this_host(record_, environment_);
}

void RunningCluster::start_srun(const StepCommand& command, const char* log, SrunProcess& process) {
  if (const auto called_off = watch_.find_call_off()) throw Refusal(*called_off);
  const pid_t srun = start_child(command.words, {command.environment, ChildOptions::Group::own_session,
                                                 record_.path(log), outlives_us_});
  process = {srun, start_time_of(srun)};
  write_cluster_file(record_);
}

bool RunningCluster::gets_exchange_rule(const CoordinatorConfig& config, const CoordinatorNote& note) const {
  return note.cudf_exchange && settings_.cudf_exchange == CudfExchange::coordinator &&
         !config.has_session_manager();
}

std::optional<CoordinatorNote> RunningCluster::start_coordinator_once(const CoordinatorConfig& config) {
  const std::optional<CoordinatorNote> note = read_coordinator_note(coordinator_note_path(record_.folder));
  if (note && record_.coordinator.pid == 0)
    start_coordinator(config, *note, gets_exchange_rule(config, *note));
  return note;
}

void RunningCluster::start_coordinator(const CoordinatorConfig& config, const CoordinatorNote& note,
                                       bool exchange_rule) {
  config.write(record_.path(coordinator_folder_name), note, exchange_rule);
  start_srun(coordinator_step(settings_, record_.folder, environment_), coordinator_log_name,
             record_.coordinator);
}

bool RunningCluster::await_servers(const StepRecord& step) {
  Readiness readiness = readiness_of(step, record_.folder);
  const Findings findings = await_workers(readiness, step, wait_);
  if (has_error(findings)) {
    // Once a server has ended, the silence of the others says nothing.
    const bool has_cause =
        findings.front().code == Code::server_ended || findings.front().code == Code::cluster_interrupted;
    faults_ = has_cause ? Findings{findings.front()} : findings;
    logs_explain_faults_ = true;
    return false;
  }
  record_.coordinator.step = ServerStep(record_, ServerStep::Of::coordinator).id();
  pass_on_workers_log(record_, LogLines::all);
  print_findings(findings);
  print_message(text("presto: ready: {}; the coordinator is {}, the run folder {}\n", readiness.progress(),
                     server_, record_.folder));
  return true;
}

// A coordinator that lacks the property fails every query that has it, and only a running one can tell.
bool RunningCluster::settle_cudf_exchange(const CoordinatorConfig& config, const StepRecord& step,
                                          const CoordinatorNote& note) {
  const bool exchange_rule = gets_exchange_rule(config, note);
  const std::string setting = cudf_exchange_setting();
  const std::string failure = StatementClient(server_, setting, property_answer_time)
                                  .run("SET SESSION " + setting, [](const Json&) {})
                                  .value_or("");
  const auto warn = [](std::string message, std::string fix) {
    print_findings({make_finding(Code::cudf_exchange_not_set, std::move(message), std::move(fix))});
  };
  if (failure.find(cudf_exchange_property) != std::string::npos) {
    warn(text("the coordinator has no session property {}, so queries run without it{}",
              cudf_exchange_property, exchange_rule ? "; it is started again without that default" : ""),
         "If this build needs none, --cudf-exchange client saves the second start. Otherwise use the "
         "coordinator that was built "
         "with the workers.");
    if (!exchange_rule) return true;
    print_findings(stop_coordinator(record_));
    start_coordinator(config, note, false);
    return await_servers(step);
  }
  if (!failure.empty()) {
    warn(text("the coordinator does not tell whether it has {}: {}", cudf_exchange_property, failure),
         "If queries fail for that property, give --cudf-exchange off.");
  } else if (!exchange_rule && settings_.cudf_exchange == CudfExchange::coordinator) {
    warn(
        "the coordinator has session defaults of its own, so the cuDF exchange is not added to them",
        text("Add {} to those rules and give --cudf-exchange client, or have the client send PRESTO_SESSION.",
             setting));
  }
  if (session_.find(cudf_exchange_property) == std::string::npos)
    session_ = session_.empty() ? setting : setting + ',' + session_;
  return true;
}

int RunningCluster::run_watched(const std::vector<std::string>& words, const std::string& session,
                                bool spares_children) {
  Environment variables = environment_;
  const HttpUri server = parse_http_uri(server_).value_or(HttpUri{});
  variables["PRESTO_SERVER"] = server_;
  variables["PRESTO_COORDINATOR_HOST"] = server.host;
  variables[coordinator_port_variable] = std::to_string(server.port);
  variables[run_folder_variable] = record_.folder;
  variables[session_variable] = session;
  const auto outcome = watch_.run(
      words, {.environment = variables, .prints_to_stderr = settings_.output_is_for_eval}, spares_children);
  if (const int* status = std::get_if<int>(&outcome)) return *status;
  faults_ += std::get<Finding>(outcome);
  logs_explain_faults_ = true;
  return watch_.status_of_failure();
}

// Presto logs passwords, and under sbatch standard error is a file that others can read.
void RunningCluster::print_log_ends() {
  struct stat output {};
  if (::fstat(STDERR_FILENO, &output) == 0 && S_ISREG(output.st_mode) &&
      (output.st_mode & (S_IRGRP | S_IROTH)) != 0) {
    const bool is_closed = ::fchmod(STDERR_FILENO, output.st_mode & S_IRWXU) == 0;
    print_message(is_closed
                      ? "presto: the logs may hold passwords, so only you can read this file from now on\n"
                      : text("presto: the logs are in {}\n", record_.folder));
    if (!is_closed) return;
  }
  std::vector<std::string> words{"tail", "-v", "-n", "20"};
  for (const std::string& name : {std::string(workers_log_name), std::string(coordinator_log_name),
                                  text("worker-{}/{}", watch_.first_ended_worker(), worker_log_name)}) {
    if (::access(record_.path(name).c_str(), R_OK) == 0) words.push_back(record_.path(name));
  }
  print_message(program_output(words, Deadline(log_reading_time)).value_or(""));
}

bool RunningCluster::stop() {
  const bool was_up = record_.state == "up";
  const bool shows_logs = logs_explain_faults_ && faults_.front().code != Code::cluster_interrupted;
  // Slurm may kill this process before the servers have stopped.
  print_findings(faults_);
  watch_.end_spared_children();
  const bool cuts_grace = !was_up && record_.grace_seconds > failed_start_grace_seconds;
  if (cuts_grace) record_.grace_seconds = failed_start_grace_seconds;
  Findings of_stop = stop_cluster(record_);
  if (cuts_grace)
    std::erase_if(of_stop, [](const Finding& found) { return found.code == Code::server_killed; });
  if (shows_logs) {
    print_log_ends();
    if (!was_up) print_findings({make_finding(Code::cluster_not_up, "the cluster did not come up")});
  } else {
    pass_on_workers_log(record_, LogLines::ours);
  }
  print_findings(of_stop);
  return !has_error(of_stop);
}

}  // namespace presto
