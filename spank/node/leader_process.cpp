#include "spank/node/leader_process.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>
#include <thread>

#include "common/step/verdict.hpp"
#include "common/system/messages_to_user.hpp"
#include "spank/node/pmi_exchange.hpp"
#include "spank/node/slurm_node.hpp"

namespace presto {
namespace {

using namespace std::chrono_literals;

// srun kills the rest of the step when a task fails, and then prints a line for each node that it hit.
constexpr std::chrono::milliseconds time_to_withdraw{150};

class SharedMemoryMail : public TaskMail {
 public:
  SharedMemoryMail(const Mailboxes& boxes, int parent_slot) : boxes_(boxes), parent_slot_(parent_slot) {}

  void post(int slot, const TaskOrder& order) override {
    boxes_.post(Mailboxes::To::task, slot, encode_task_order(order));
  }
  std::optional<std::string> await(int slot, const Deadline& deadline) override {
    return boxes_.await(Mailboxes::To::leader, slot, deadline);
  }
  bool has_read_all(int slot) override { return boxes_.is_empty(Mailboxes::To::task, slot); }
  void show_alive() override { boxes_.show_leader_alive(); }
  void kill(int slot) override {
    if (slot == parent_slot_) std::this_thread::sleep_for(time_to_withdraw);
    if (const pid_t pid = boxes_.task_pid(slot); pid > 0) ::kill(pid, SIGKILL);
  }

 private:
  const Mailboxes& boxes_;
  int parent_slot_;
};

Outcome lead(const Task& task, const Deadline& tasks_arrive) {
  const Step& step = task.step;
  const LaunchPlace place{
      .request = step.request,
      .header = {.job_id = step.job_id, .step_id = step.step_id, .slurm_version = step.slurm_version},
      .node_name = task.node,
      .node = step.node_index,
      .nodes = step.node_count,
      .slots = step.slot_count(),
      .workers = step.worker_count,
      .findings = step.findings,
      .tasks_arrive = tasks_arrive};
  std::optional<PmiExchange> exchange;
  if (task.pmi_socket() >= 0) exchange.emplace(task.pmi_socket(), step.slot_count());
  SharedMemoryMail mail(step.mailboxes, task.slot);
  SlurmNode node(task);
  const Outcome outcome = lead_node(place, exchange ? &*exchange : nullptr, mail, node);
  if (outcome == Outcome::fail) std::this_thread::sleep_for(time_to_withdraw);
  return outcome;
}

[[noreturn]] void become_leader(const Task& parent, pid_t parent_pid, const Deadline& tasks_arrive) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::prctl(PR_SET_NAME, "presto-leader");
  Outcome outcome = Outcome::fail;
  try {
    try {
      if (::getppid() == parent_pid) outcome = lead(parent, tasks_arrive);
    } catch (...) {
      print_findings(at_node({finding_of_current_exception()}, parent.node));
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): whatever happens, this child must not return into Slurm
  }
  ::_exit(static_cast<int>(outcome));
}

}  // namespace

pid_t fork_leader(const Task& parent, const Deadline& tasks_arrive) {
  const pid_t parent_pid = ::getpid();
  const pid_t leader = ::fork();
  if (leader < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (leader == 0) become_leader(parent, parent_pid, tasks_arrive);
  return leader;
}

std::optional<LeaderEnd> reap_leader(pid_t leader, const Deadline& deadline) {
  int status = 0;
  for (useconds_t pause = 50; ::waitpid(leader, &status, WNOHANG) == 0;
       pause = std::min<useconds_t>(pause + pause / 4, 20000)) {
    if (deadline.passed()) return std::nullopt;
    ::usleep(pause);
  }
  if (WIFEXITED(status)) return LeaderEnd{static_cast<Outcome>(WEXITSTATUS(status))};
  // When Slurm ends the step, this task's own signal follows, and there is nothing to tell.
  std::this_thread::sleep_for(500ms);
  return LeaderEnd{.death = describe_wait_status(status)};
}

}  // namespace presto
