#include "spank/node/task.hpp"

#include <unistd.h>

#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/model/multi_prog.hpp"
#include "common/setup/task_view.hpp"
#include "common/step/verdict.hpp"
#include "common/system/limits.hpp"
#include "common/system/messages_to_user.hpp"
#include "common/worker/worker_environment.hpp"
#include "spank/node/after_run.hpp"
#include "spank/node/default_signals.hpp"
#include "spank/node/leader_process.hpp"
#include "spank/node/spank_items.hpp"
#include "spank/node/worker_pmi.hpp"
#include "spank/record/recording.hpp"
#include "spank/srun_variables.hpp"

namespace presto {
namespace {

// The program of each of the node's workers.
std::vector<std::string> worker_commands(spank_t spank, const Step& step) {
  int count = 0;
  char** words = nullptr;
  expect_spank_success(spank_get_item(spank, S_JOB_ARGV, &count, &words), "tell the command");
  if (!step.submitted.contains(multi_prog_variable) || count < 2 || step.worker_ids.empty())
    return {count > 0 && words[0] != nullptr ? words[0] : ""};
  // The command is then the file's name, followed by its content.
  std::vector<std::string> programs;
  for (const int rank : step.worker_ids) programs.push_back(program_of_rank(words[1], rank));
  return programs;
}

// After the last hook Slurm applies the submit host's limit from this variable. Settling the limit now lets
// the probe see what the worker will have.
void settle_memlock(spank_t spank, const Environment& environment) {
  constexpr const char* variable = "SLURM_RLIMIT_MEMLOCK";
  const std::string submitted = value_of(environment, variable);
  const bool user_asked_for_it = submitted.starts_with('U');
  if (user_asked_for_it) {
    set_memlock_limit(std::strtoull(submitted.c_str() + 1, nullptr, 10));
  } else {
    raise_memlock_limit();
    spank_unsetenv(spank, variable);
  }
}

// An image's variables beat the job's. The user's UCX values and a cluster's env file are put back.
Environment with_users_ucx_values(spank_t spank, const Step& step) {
  for (const auto& [name, value] : step.submitted) {
    if (name.starts_with("UCX_") || step.submitted.contains(env_file_prefix + name))
      expect_spank_success(spank_setenv(spank, name.c_str(), value.c_str(), 1), "set " + name);
  }
  return task_environment(spank);
}

// The worker keeps PMI2 if it would have had it without our options.
void hand_over_pmi(spank_t spank, const Task& task, bool leader_used_it) {
  spank_unsetenv(spank, user_mpi_variable);
  if (value_of(task.environment, pmi_tree_variable) == flat_pmi_tree)
    spank_unsetenv(spank, pmi_tree_variable);
  if (task.pmi_socket() < 0) return;
  if (task.environment.contains(user_mpi_variable)) {
    drain_pmi_socket(task.pmi_socket());
    if (leader_used_it) relay_pmi_socket(task.pmi_socket());
    return;
  }
  ::close(task.pmi_socket());
  for (const char* name : {"PMI_FD", "PMI_RANK", "PMI_SIZE", "PMI_JOBID"}) spank_unsetenv(spank, name);
}

// The checks and the routes have changed the slot since the task was set up for it.
void hand_over(spank_t spank, Task& task, const TaskOrder& start) {
  const Step& step = task.step;
  const Environment variables =
      worker_environment(task.worker(start.fabric, start.slots.at(0)),
                         value_of(task.setup.variables, "PRESTO_ETC_DIR"), step.helper.site, step.submitted);
  for (const auto& [name, value] : variables) {
    expect_spank_success(spank_setenv(spank, name.c_str(), value.c_str(), 1), "set " + name);
  }
  mark_worker_started(task.setup.claim);
  record_this_worker(spank, step.request, task.worker(start.fabric, start.slots.at(0)), task.setup);
  if (task.slot != 0) return;
  NodeReport report{.fabric = start.fabric};
  for (const Slot& slot : start.slots) report.workers.push_back(task.worker(start.fabric, slot));
  leave_after_run_note(task, report);
}

Findings set_up(Task& task, const TaskOrder& order) {
  const Step& step = task.step;
  undo_setup(task.setup);
  task.setup = set_up_worker(step.request, step.helper.site, task.worker(order.fabric, order.slots.at(0)),
                             task.view.allowed_memory_nodes, step.submitted);
  Findings findings = task.setup.findings;
  return task.slot == 0 ? findings += check_container(step.host_root, step.request.run_folder) : findings;
}

class SlurmTask : public TaskServices {
 public:
  explicit SlurmTask(Task& task) : task_(task), mail_(task.step.mailboxes) {}

  void answer(const std::string& message) override { mail_.post(Mailboxes::To::leader, task_.slot, message); }
  std::optional<TaskOrder> await_order(const Deadline& deadline) override {
    const std::optional<std::string> message = mail_.await(Mailboxes::To::task, task_.slot, deadline);
    return message ? std::optional(decode_task_order(*message)) : std::nullopt;
  }
  unsigned leader_signs_of_life() override { return mail_.leader_signs_of_life(); }
  bool start_leader(const Deadline& tasks_arrive) override {
    if (!mail_.claim_leadership()) return false;
    leader_ = fork_leader(task_, tasks_arrive);
    return true;
  }
  std::optional<LeaderEnd> await_leader(const Deadline& deadline) override {
    return reap_leader(leader_, deadline);
  }
  Findings set_up(const TaskOrder& order) override { return presto::set_up(task_, order); }
  void undo_set_up() override { undo_setup(task_.setup); }
  void tell_user(const Finding& finding) override { print_findings(at_node({finding}, task_.node)); }

 private:
  Task& task_;
  const Mailboxes& mail_;
  pid_t leader_ = -1;
};

}  // namespace

Worker Task::worker(Fabric fabric, const Slot& placed) const {
  return {.id = step.worker_ids.at(static_cast<std::size_t>(placed.index)),
          .count = step.worker_count,
          .node = node,
          .node_id = presto_node_id(node, placed.http_port),
          .fabric = fabric,
          .slot = placed};
}

int Task::pmi_socket() const {
  return static_cast<int>(parse_integer(value_of(environment, "PMI_FD")).value_or(-1));
}

void start_worker(spank_t spank, const Step& step) {
  const DefaultSignals during_checks;
  const Environment environment = with_users_ucx_values(spank, step);
  settle_memlock(spank, environment);
  Task task{.step = step,
            .slot = spank_item<int>(spank, S_TASK_ID),
            .node = value_of(environment, "SLURMD_NODENAME"),
            .commands = worker_commands(spank, step),
            .environment = environment,
            .view = has_error(step.findings) ? TaskView{} : observe_task(step.helper.inventory, environment)};
  SlurmTask services(task);
  const TaskEnd end = follow_leader(task.slot, step.request.timeout, dump_json(task.view), services);
  // Not a failure of the hook, to which Slurm would add three lines for each task.
  if (end.outcome != Outcome::start) ::_exit(end.outcome == Outcome::fail ? 1 : 0);
  hand_over(spank, task, end.order);
  hand_over_pmi(spank, task, end.has_led);
}

void refuse_task(spank_t spank, const Findings* why) {
  if (why != nullptr && spank_item<int>(spank, S_TASK_ID) == 0) print_findings(*why);
  ::_exit(1);
}

}  // namespace presto
