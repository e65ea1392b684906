#include "helperd/slots/cluster/cluster_stop.hpp"

#include <array>
#include <csignal>
#include <fstream>
#include <span>
#include <thread>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/run_folder/run_folder.hpp"
#include "common/system/files.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/client/step_liveness.hpp"
#include "helperd/host/program_output.hpp"
#include "helperd/slots/cluster/allocation.hpp"
#include "helperd/slots/cluster/child_process.hpp"
#include "helperd/slots/cluster/query_keeper.hpp"
#include "helperd/start/start_contract.hpp"

namespace presto {
namespace {

constexpr std::chrono::seconds scancel_time{20};
constexpr std::chrono::seconds after_kill_time{20};
constexpr std::chrono::milliseconds longest_stop_pause{1000};
constexpr std::array all_steps{ServerStep::Of::workers, ServerStep::Of::coordinator, ServerStep::Of::gate};

// Asks ever more rarely, since the answer may come from slurmctld.
template <typename Condition>
bool comes_true(const Deadline& deadline, Condition condition) {
  for (std::chrono::milliseconds pause(20); !condition();
       pause = std::min(pause * 5 / 4, longest_stop_pause)) {
    if (deadline.passed() || take_stop_signal() == SIGINT) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

Finding killed_after_grace(const std::string& who, const Deadline& grace) {
  return make_finding(Code::server_killed,
                      grace.passed() ? text("{} still ran {:g} s after SIGTERM, and had to be killed", who,
                                            grace.allowed_seconds())
                                     : who + " still ran at Ctrl-C, and had to be killed",
                      "A profile or log may be cut short. To give more time, raise --grace or PRESTO_GRACE.");
}

Findings name_remaining_workers(const ClusterRecord& record, const Deadline& grace) {
  const IdSet ended = ended_workers(record);
  IdSet ids;
  std::vector<std::string> nodes;
  for (const StepRecord step = workers_step_record(record).value_or(StepRecord{});
       const Worker& worker : step.workers) {
    if (ended.contains(worker.id)) continue;
    ids.insert(worker.id);
    nodes.push_back(worker.node);
  }
  if (ids.empty()) return {};
  Finding finding = killed_after_grace(text("worker{} {}", ids.size() > 1 ? "s" : "", ids.str()), grace);
  finding.nodes = nodes;
  return {finding};
}

Findings name_killed_leftovers(const ClusterRecord& record) {
  IdSet ids;
  std::string programs;
  for (const int id : ended_workers(record)) {
    const std::string names = read_attribute(record.path(text("{}/{}", ended_folder_name, id)));
    if (!names.empty()) ids.insert(id);
    if (programs.empty()) programs = names;
  }
  if (ids.empty()) return {};
  return {make_finding(
      Code::process_killed,
      text("the command of worker{} {} ended before programs that it had started, which had to be killed: {}",
           ids.size() > 1 ? "s" : "", ids.str(), programs),
      "A profile or log may be cut short. If the wrapper or the server is a script, let it start its "
      "program with exec, which then has the whole grace time.")};
}

// See pass_on_stop_signal().
std::string stop_signal_of(const ClusterRecord& record, ServerStep::Of which) {
  const char* folder = which == ServerStep::Of::workers ? "worker-0" : coordinator_folder_name;
  const bool is_marked = !real_path(record.path(text("{}/{}", folder, stop_signal_file_name))).empty();
  return which != ServerStep::Of::gate && is_marked ? std::to_string(SIGWINCH) : "TERM";
}

Findings stop_steps(const ClusterRecord& record, std::span<const ServerStep::Of> which) {
  std::map<ServerStep::Of, ServerStep> steps;
  for (const ServerStep::Of of : which) steps.emplace(of, ServerStep(record, of));
  const auto none = [&](bool (ServerStep::*state)() const) {
    return [&steps, state] {
      return std::ranges::none_of(steps, [&](const auto& entry) { return (entry.second.*state)(); });
    };
  };
  // Only once: many profilers take a second SIGTERM as the order to give up.
  for (const auto& [of, step] : steps) step.send(stop_signal_of(record, of).c_str());
  Findings findings;
  if (const Deadline grace{std::chrono::seconds(record.grace_seconds)};
      !comes_true(grace, none(&ServerStep::is_running))) {
    for (const auto& [of, step] : steps) {
      if (!step.is_running()) continue;
      if (of == ServerStep::Of::workers) findings += name_remaining_workers(record, grace);
      if (of == ServerStep::Of::coordinator) findings += killed_after_grace("the coordinator", grace);
      step.send("KILL");
    }
    if (!comes_true(Deadline(after_kill_time), none(&ServerStep::is_running))) {
      for (const auto& [of, step] : steps) step.end_srun();
    }
  }
  // A node gives its ports back a moment after srun has left.
  if (!comes_true(Deadline(after_kill_time), none(&ServerStep::is_known_to_slurm)) ||
      !std::ranges::all_of(steps, [](const auto& entry) { return entry.second.is_within_reach(); })) {
    findings += make_finding(
        Code::server_not_stopped, text("Slurm has not ended a step of the cluster in job {}", record.job),
        "squeue --steps shows it. Cancel the job, and tell the admin if one of its nodes hangs.");
  }
  return findings;
}

// For the report, which cannot tell our signals from others'.
std::optional<Findings> faults_before_stop(const ClusterRecord& record) {
  if (record.state != "up")
    return Findings{make_finding(Code::cluster_not_up, "the cluster did not come up")};
  const auto runs = [&](ServerStep::Of which) { return ServerStep(record, which).is_running(); };
  const auto ended = [](const std::string& who) {
    return Findings{
        make_finding(Code::server_ended, who + " ended before the cluster was stopped", "See its log.")};
  };
  const bool workers_run = runs(ServerStep::Of::workers);
  const bool coordinator_runs = runs(ServerStep::Of::coordinator);
  const IdSet ids = ended_workers(record);
  // A signal to the whole job ends the gate too, but so does the loss of the coordinator's node.
  if (!runs(ServerStep::Of::gate)) {
    if (workers_run && ((coordinator_runs && ids.empty()) || end_of_job(record.job))) return Findings{};
    if (comes_true(Deadline(std::chrono::seconds(1)), [&] { return !runs(ServerStep::Of::workers); }))
      return std::nullopt;
  }
  if (!ids.empty())
    return ended(ids.size() == 1 ? text("worker {}", ids.front()) : counted(ids.size(), "worker"));
  if (!workers_run) return ended("the workers' srun");
  return coordinator_runs ? Findings{} : ended("the coordinator");
}

// Once for a cluster, though `down` and the `run` that it ends both stop it.
Findings conclude_run(ClusterRecord& record) {
  try {
    const ClusterRecord stored = read_cluster_file(record.folder);
    record.faults = stored.faults;
    if (stored.state != "up" && stored.state != "starting") return {};
  } catch (const Refusal&) {
    return {};
  }
  record.faults = faults_before_stop(record);
  return keep_last_queries(record);
}

}  // namespace

std::optional<StepRecord> workers_step_record(const ClusterRecord& record) {
  try {
    return read_step_file(record.path(step_file_name));
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

ServerStep::ServerStep(const ClusterRecord& record, Of which) {
  const SrunProcess& srun =
      which == Of::workers ? record.workers : (which == Of::gate ? record.gate : record.coordinator);
  is_started_ = srun.pid > 0;
  if (!is_started_) return;
  if (record.host == own_host_name()) local_srun_ = srun;
  id_ = srun.step;
  if (id_ < 0 && which == Of::coordinator) {
    const std::string file = record.path(text("{}/{}", coordinator_folder_name, step_id_file_name));
    id_ = static_cast<int>(read_integer_attribute(file).value_or(-1));
  } else if (id_ < 0 && which == Of::workers) {
    if (const auto step = workers_step_record(record)) id_ = static_cast<int>(step->step_id);
  }
  if (id_ >= 0) step_ = text("{}.{}", record.job, id_);
}

bool ServerStep::is_running() const {
  if (!local_srun_) return is_started_ && (step_.empty() || !StepLiveness(step_).ask_slurm());
  return !local_srun_->start_time.empty() && start_time_of(local_srun_->pid) == local_srun_->start_time;
}

bool ServerStep::is_known_to_slurm() const {
  StepLiveness liveness(step_);
  return !liveness.ask_slurm() && liveness.has_answered();
}

bool ServerStep::is_within_reach() const {
  if (!is_started_ || local_srun_) return true;
  StepLiveness liveness(step_);
  liveness.ask_slurm();
  return liveness.has_answered();
}

void ServerStep::send(const char* signal) const {
  // An srun that someone has stopped would never see its step end.
  if (local_srun_ && is_running() && is_stopped(local_srun_->pid)) ::kill(-local_srun_->pid, SIGCONT);
  if (step_.empty()) {
    end_srun();
  } else {
    program_output({"scancel", "--quiet", text("--signal={}", signal), step_}, Deadline(scancel_time));
  }
}

void ServerStep::end_srun() const {
  if (local_srun_ && is_running()) ::kill(local_srun_->pid, SIGTERM);
}

void expect_steps_within_reach(const ClusterRecord& record) {
  for (const ServerStep::Of which : all_steps) {
    if (ServerStep(record, which).is_within_reach()) continue;
    throw Refusal(make_finding(
        Code::server_not_stopped,
        text("Slurm tells nothing here of the cluster's steps in job {}, so they are left as they are",
             record.job),
        text("Run this on {}, or where scontrol works.", record.host)));
  }
}

Findings stop_cluster(ClusterRecord& record) {
  Findings findings = conclude_run(record);
  // A full disk must not keep the servers alive.
  const auto enter = [&](const char* state) {
    record.state = state;
    try {
      if (holds_cluster_file(record.folder)) write_cluster_file(record);
    } catch (const Refusal& refusal) {
      findings += refusal.finding();
    }
  };
  enter("stopping");
  const Findings of_steps = stop_steps(record, all_steps);
  if (!has_error(of_steps)) enter("down");
  findings += of_steps;
  return findings += name_killed_leftovers(record);
}

Findings stop_coordinator(const ClusterRecord& record) {
  return stop_steps(record, std::array{ServerStep::Of::coordinator});
}

Findings stop_try(const ClusterRecord& record) {
  return stop_steps(record, all_steps);
}

void pass_on_workers_log(ClusterRecord& record, LogLines which) {
  std::ifstream log(record.path(workers_log_name));
  log.seekg(static_cast<std::streamoff>(record.workers_log_shown));
  for (std::string line; std::getline(log, line) && !log.eof(); record.workers_log_shown += line.size() + 1) {
    if (which == LogLines::all || (which == LogLines::ours && line.starts_with("presto:")))
      print_message(line + '\n');
  }
}

}  // namespace presto
