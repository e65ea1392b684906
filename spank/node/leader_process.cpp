#include "spank/node/leader_process.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>
#include <thread>

#include "common/base/format.hpp"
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

Deadline longest_silence_of_leader(const Step& step) {
  return Deadline(2 * step.request.timeout + 30s);
}

}  // namespace

LeaderProcess::LeaderProcess(const Task& parent, const Deadline& tasks_arrive) : parent_(parent) {
  const pid_t parent_pid = ::getpid();
  pid_ = ::fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (pid_ == 0) become_leader(parent, parent_pid, tasks_arrive);
}

std::optional<Outcome> LeaderProcess::poll_outcome() {
  int status = 0;
  if (outcome_ || ::waitpid(pid_, &status, WNOHANG) == 0) return outcome_;
  if (!WIFEXITED(status)) tell_of_lost_leader(parent_, describe_wait_status(status));
  return outcome_ = WIFEXITED(status) ? static_cast<Outcome>(WEXITSTATUS(status)) : Outcome::fail;
}

Outcome LeaderProcess::await_outcome() {
  LeaderPatience patience(parent_.step);
  for (useconds_t pause = 50; !poll_outcome(); pause = std::min<useconds_t>(pause + pause / 4, 20000)) {
    if (patience.has_run_out()) {
      tell_of_lost_leader(parent_, "hangs");
      return Outcome::fail;
    }
    ::usleep(pause);
  }
  return *outcome_;
}

LeaderPatience::LeaderPatience(const Step& step)
    : step_(step),
      signs_(step.mailboxes.leader_signs_of_life()),
      deadline_(longest_silence_of_leader(step)) {}

bool LeaderPatience::has_run_out() {
  const unsigned signs = step_.mailboxes.leader_signs_of_life();
  if (std::exchange(signs_, signs) != signs) deadline_ = longest_silence_of_leader(step_);
  return deadline_.passed();
}

void tell_of_lost_leader(const Task& task, const std::string& what) {
  print_findings(at_node(
      {make_finding(
          Code::task_silent, text("the process that checks this node {}", what),
          "See in dmesg whether it ran out of memory or is stuck in the kernel, and start the step again.")},
      task.node));
}

}  // namespace presto
