#include "spank/node/task.hpp"

#include <unistd.h>

#include "common/setup/task_view.hpp"
#include "common/system/limits.hpp"
#include "common/system/messages_to_user.hpp"
#include "common/worker/worker_environment.hpp"
#include "spank/node/crew.hpp"
#include "spank/node/leader.hpp"
#include "spank/node/mortal.hpp"
#include "spank/node/spank_items.hpp"

namespace presto {
namespace {

std::string worker_command(spank_t spank) {
  int count = 0;
  char** words = nullptr;
  expect_spank_success(spank_get_item(spank, S_JOB_ARGV, &count, &words), "tell the command");
  return count > 0 && words[0] != nullptr ? words[0] : "";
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

void hand_over(spank_t spank, Task& task) {
  if (task.pmi.available()) {
    for (const char* name : {"PMI_FD", "PMI_RANK", "PMI_SIZE", "PMI_JOBID"}) spank_unsetenv(spank, name);
  }
  task.pmi.close();
  for (const auto& [name, value] : task.setup.variables) {
    expect_spank_success(spank_setenv(spank, name.c_str(), value.c_str(), 1), "set " + name);
  }
}

}  // namespace

Worker Task::worker(Fabric fabric, const Slot& placed) const {
  return {.id = step.worker_ids.at(static_cast<std::size_t>(placed.index)),
          .count = step.worker_count,
          .node = node,
          .node_id = presto_node_id(node, placed.http_port),
          .fabric = fabric,
          .slot = placed};
}

void Task::set_up(Fabric fabric, const Slot& placed) {
  setup = set_up_worker(step.request, step.helper.site, worker(fabric, placed), view.allowed_memory_nodes,
                        step.submitted);
}

void start_worker(spank_t spank, const Step& step) {
  const Mortal during_checks;
  const Environment environment = task_environment(spank);
  settle_memlock(spank, environment);
  Task task{.step = step,
            .slot = spank_item<int>(spank, S_TASK_ID),
            .node = value_of(environment, "SLURMD_NODENAME"),
            .command = worker_command(spank),
            .environment = environment,
            .view = has_error(step.findings) ? TaskView{} : observe_task(step.helper.inventory, environment),
            .pmi = PmiClient(environment, step.request.timeout)};
  const Outcome outcome = task.slot == 0 ? lead_node(task) : follow_leader(task);
  // Not a failure of the hook, to which Slurm would add three lines for each task.
  if (outcome != Outcome::start) ::_exit(outcome == Outcome::fail ? 1 : 0);
  hand_over(spank, task);
}

void refuse_task(spank_t spank, const Findings* why) {
  if (why != nullptr && spank_item<int>(spank, S_TASK_ID) == 0) print_findings(*why);
  ::_exit(1);
}

}  // namespace presto
