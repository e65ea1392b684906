#include "helperd/slots/cluster/cluster_watch.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "common/base/format.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/client/step_liveness.hpp"
#include "helperd/command/command.hpp"

namespace presto {
namespace {

constexpr std::chrono::milliseconds client_tick{100};
constexpr std::chrono::seconds client_grace{5};

// With its children: those of its process group, or its descendants if it shares ours for the terminal's
// sake.
void end_client(pid_t client, bool has_own_group) {
  std::vector<pid_t> targets = has_own_group ? std::vector{-client} : with_descendants(client);
  for (const pid_t target : targets) ::kill(target, SIGTERM);
  for (const Deadline deadline(client_grace); !deadline.passed(); std::this_thread::sleep_for(client_tick)) {
    ::waitpid(client, nullptr, WNOHANG);
    std::erase_if(targets, [](pid_t target) {
      return target < 0 ? ::kill(target, 0) != 0 : start_time_of(target).empty();
    });
    if (targets.empty()) return;
  }
  for (const pid_t target : targets) ::kill(target, SIGKILL);
  print_findings({make_finding(
      Code::process_killed,
      text("the client, or a program that it had started, still ran {} s after SIGTERM, and had to be killed",
           client_grace.count()),
      "What it was writing may be cut short. Let the client wait for the programs that it starts.")});
}

}  // namespace

std::variant<int, Finding> ClusterWatch::run(const std::vector<std::string>& words, ChildOptions options,
                                             bool spares_children) {
  // At a terminal the client may be interactive, and Ctrl-C is then its own.
  client_has_terminal_ = ::tcgetpgrp(STDIN_FILENO) == ::getpgrp();
  const bool has_own_group = !client_has_terminal_;
  options.group = has_own_group ? ChildOptions::Group::own : ChildOptions::Group::ours;
  const pid_t client = start_child(words, options);
  std::optional<int> status;
  std::optional<Finding> interruption;
  while (!status && !interruption) {
    std::this_thread::sleep_for(client_tick);
    status = collect_child(client);
    interruption = find_interruption();
  }
  client_has_terminal_ = false;
  if (has_own_group && spares_children && status) {
    spared_group_ = client;
  } else if (has_own_group || !status) {
    end_client(client, has_own_group);
  }
  if (interruption) return *interruption;
  return *status;
}

void ClusterWatch::end_spared_children() const {
  if (spared_group_ != 0) end_client(spared_group_, true);
}

int ClusterWatch::status_of_failure() const {
  constexpr int exit_by_signal = 128;
  return signal_ != 0 ? exit_by_signal + signal_ : exit_finding;
}

std::optional<Finding> ClusterWatch::find_interruption() {
  // Once the group is empty, its number may go to another.
  if (spared_group_ != 0 && ::kill(-spared_group_, 0) != 0) spared_group_ = 0;
  if (const int signal = take_stop_signal(); signal != 0 && !(signal == SIGINT && client_has_terminal_))
    signal_ = signal;
  std::optional<Finding> found =
      signal_ == 0 ? find_ended_server()
                   : make_finding(Code::cluster_interrupted,
                                  text("the cluster is stopped for a signal: {}", ::strsignal(signal_)));
  if (!found) return std::nullopt;
  if (auto end = end_of_job(record_.job)) return end;
  return signal_ == 0 ? find_call_off().value_or(*found) : found;
}

std::optional<Finding> ClusterWatch::find_call_off() const {
  if (!holds_cluster_file(record_.folder) || read_cluster_file(record_.folder).state == record_.state)
    return std::nullopt;
  return make_finding(Code::cluster_interrupted, "presto-slots cluster down has stopped the cluster");
}

std::optional<Finding> ClusterWatch::find_ended_server() {
  const auto has_left = [](const SrunProcess& srun) {
    return srun.pid != 0 && start_time_of(srun.pid).empty();
  };
  const bool workers_have_left = has_left(record_.workers);
  first_ended_ = ended_workers(record_);
  const auto ended = [&](const std::string& what) {
    return make_finding(Code::server_ended, what,
                        text("See the ends of the logs below; they are whole in {}.", record_.folder));
  };
  if (!first_ended_.empty())
    return ended(
        text("a worker has ended: worker{} {}", first_ended_.size() > 1 ? "s" : "", first_ended_.str()));
  if (workers_have_left) return ended("the workers' srun has ended");
  // The verdict comes first, since a bad node would explain it.
  if (record_.workers.step >= 0 && has_left(record_.coordinator)) return ended("the coordinator has ended");
  if (has_left(record_.gate)) return ended("the gate's srun has ended");
  return std::nullopt;
}

}  // namespace presto
