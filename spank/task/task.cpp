#include "spank/task/task.hpp"

#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <system_error>

#include "common/messaging/task_loop.hpp"
#include "common/system/binding.hpp"
#include "common/system/limits.hpp"
#include "common/system/local_socket.hpp"
#include "common/system/message_socket.hpp"
#include "common/system/messages_to_user.hpp"
#include "common/system/spawn.hpp"
#include "common/system/suspension.hpp"

namespace presto {
namespace {

// While one of these lives, a task is as easy to end as it is after its exec. Otherwise a step that is
// cancelled during the checks would go on to start.
class DefaultSignals {
 public:
  DefaultSignals() {
    // proctrack/linuxproc signals no process that is still called slurmstepd.
    ::prctl(PR_SET_NAME, "presto-checks");
    // The task still holds slurmstepd's sockets, so slurmd would wait on one that outlived slurmstepd.
    ::prctl(PR_GET_PDEATHSIG, &parent_death_signal_);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    // From 24.11 it also still has slurmstepd's handlers.
    sigset_t ending;
    ::sigemptyset(&ending);
    for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
      if (std::signal(number, SIG_DFL) == SIG_IGN) std::signal(number, SIG_IGN);
      ::sigaddset(&ending, number);
    }
    std::signal(SIGCHLD, SIG_DFL);
    ::sigprocmask(SIG_UNBLOCK, &ending, &blocked_);
    // Slurm 25.05 starts tasks with SIGCHLD blocked, and a worker's shell script then waits for ever for its
    // child.
    ::sigdelset(&blocked_, SIGCHLD);
    pause_deadlines_while_stopped();
  }
  DefaultSignals(const DefaultSignals&) = delete;
  DefaultSignals& operator=(const DefaultSignals&) = delete;

  // The exec resets the name and the handlers anyway.
  ~DefaultSignals() {
    ::sigprocmask(SIG_SETMASK, &blocked_, nullptr);
    ::prctl(PR_SET_PDEATHSIG, parent_death_signal_);
  }

 private:
  int parent_death_signal_ = 0;
  sigset_t blocked_{};
};

// SPANK has no hook after the task prologs, and no call that changes the command. But these are the very
// words that Slurm will execute, in this task's own copy of slurmstepd's memory.
void start_through_agent(spank_t spank, const Step& step) {
  int count = 0;
  char** words = nullptr;
  expect_spank_success(spank_get_item(spank, S_JOB_ARGV, &count, &words), "tell the command");
  words[0] = ::strdup((std::string(own_descriptors) + std::to_string(step.agent.get())).c_str());
}

Descriptor link_to_leader(const Step& step, int slot) {
  auto [ours, its] = socket_pair(SOCK_STREAM);
  const auto pass = [&](const char* verb, int descriptor) {
    if (send_with_descriptor(step.door.first.get(), pack({verb, std::to_string(slot)}), descriptor) < 0)
      throw std::system_error(errno, std::generic_category(), "cannot reach the node's agent");
  };
  if (step.is_recorded) pass(packet::output, STDOUT_FILENO);
  pass(packet::link, its.get());
  return std::move(ours);
}

class SlurmTask : public TaskServices {
 public:
  SlurmTask(const Step& step, int slot, IdSet allowed_memory_nodes)
      : step_(step), slot_(slot), allowed_memory_nodes_(std::move(allowed_memory_nodes)) {}

  bool start_leader() override;
  std::optional<LeaderEnd> await_leader(const Deadline& deadline) override;
  Findings bind(const IdSet& cpus, const IdSet& numa_nodes) override {
    return bind_to(slot_, cpus, numa_nodes, allowed_memory_nodes_);
  }
  void tell_user(Finding finding) override {
    finding.nodes = {step_.description.node_name};
    print_findings({finding});
  }

 private:
  const Step& step_;
  int slot_;
  IdSet allowed_memory_nodes_;
  pid_t leader_ = -1;
};

// As this task's child it has the worker's cgroup, limits and container, and so have its probes.
bool SlurmTask::start_leader() {
  eventfd_t taken = 0;
  if (::eventfd_read(step_.leadership.get(), &taken) != 0) return false;
  const AgentDescriptors given{{AgentDescriptor::description, step_.packed_description.get()},
                               {AgentDescriptor::door, step_.door.second.get()},
                               {AgentDescriptor::probe, step_.probe.get()},
                               {AgentDescriptor::notes, step_.notes.first.get()},
                               {AgentDescriptor::terminals, step_.terminals.first.get()},
                               {AgentDescriptor::recorder, step_.recorder.get()}};
  try {
    leader_ = spawn({.words = {step_.agent_path, "lead", std::to_string(slot_)},
                     .descriptors = agent_descriptors(given, STDERR_FILENO),
                     .program = step_.agent.get(),
                     .signal_at_our_end = SIGKILL});
  } catch (const std::system_error& fault) {
    throw agent_cannot_run(step_, fault);
  }
  return true;
}

std::optional<LeaderEnd> SlurmTask::await_leader(const Deadline& deadline) {
  const std::optional<int> status = await_child(leader_, deadline);
  if (!status) return std::nullopt;
  for (const Outcome known : {Outcome::start, Outcome::withdraw, Outcome::fail, Outcome::cut_off}) {
    if (*status == W_EXITCODE(static_cast<int>(known), 0)) return LeaderEnd{known};
  }
  // When Slurm ends the step, this task's own signal follows, and there is nothing to tell.
  ::usleep(500'000);
  return LeaderEnd{.death = describe_wait_status(*status)};
}

}  // namespace

void start_worker(spank_t spank, const Step& step) {
  const DefaultSignals during_checks;
  const int slot = spank_item<int>(spank, S_TASK_ID);
  step.exits->note_arrival(slot);
  const TaskDescription task{.process = ::getpid(),
                             .command = step.description.command,
                             .environment = job_environment(spank),
                             .limits = observe_limits()};
  for (const std::string& name : raise_limits(task.environment)) spank_unsetenv(spank, name.c_str());
  MessageSocket leader(link_to_leader(step, slot));
  leader.send({pack_task(task)});
  SlurmTask services(step, slot, task.limits.allowed_memory_nodes);
  const TaskEnd end = follow_leader(slot, step.timeout, leader, services);
  // Not a failure of the hook, to which Slurm would add three lines for each task.
  if (end.outcome != Outcome::start)
    ::_exit(end.outcome == Outcome::withdraw ? 0 : static_cast<int>(end.outcome));
  for (const auto& [name, value] : end.variables)
    expect_spank_success(spank_setenv(spank, name.c_str(), value.c_str(), 1), "set " + name);
  if (end.variables.contains(first_word_variable)) start_through_agent(spank, step);
  step.exits->note_start(slot);
}

void refuse_task(spank_t spank, const Findings* why) {
  if (why != nullptr && spank_item<int>(spank, S_TASK_ID) == 0) print_findings(*why);
  ::_exit(1);
}

}  // namespace presto
