#include "helperd/slots/exec/task_place.hpp"

#include <sys/utsname.h>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/placement/slurm_context.hpp"

namespace presto {
namespace {

int slurm_number(const Environment& environment, const std::string& name) {
  return static_cast<int>(parse_integer(value_of(environment, name)).value_or(0));
}

// From a list such as "8(x3),4"; 0 if it does not tell.
int tasks_on_this_node(const Environment& environment) {
  std::int64_t nodes_before = slurm_number(environment, "SLURM_NODEID");
  for (const std::string& entry : split(value_of(environment, "SLURM_STEP_TASKS_PER_NODE"), ',')) {
    const std::size_t mark = entry.find("(x");
    const std::string repeats =
        mark == std::string::npos ? "1" : entry.substr(mark + 2, entry.size() - mark - 3);
    nodes_before -= parse_integer(repeats).value_or(0);
    if (nodes_before < 0) return static_cast<int>(parse_integer(entry.substr(0, mark)).value_or(0));
  }
  return 0;
}

std::string name_of_this_node(const Environment& environment) {
  if (std::string name = value_of(environment, "SLURMD_NODENAME"); !name.empty()) return name;
  utsname system{};
  ::uname(&system);
  return system.nodename;
}

}  // namespace

TaskPlace find_task_place(const Invocation& invocation, const Environment& environment) {
  const int tasks = in_srun_step(environment) ? tasks_on_this_node(environment) : 0;
  const int typed_workers = invocation.request().workers;
  TaskPlace place{.slots = typed_workers != 0 ? typed_workers : tasks,
                  .node = name_of_this_node(environment),
                  .is_slurm_task = tasks != 0 && !invocation.has("slot")};
  if (place.slots == 0) {
    refuse_usage("outside an srun step, nothing tells how many workers share this node", "Give --workers N.");
  }
  if (!place.is_slurm_task && !invocation.has("slot") && place.slots > 1) {
    refuse_usage("outside an srun step, nothing tells which worker this is",
                 text("Give --slot, from 0 to {}.", place.slots - 1));
  }
  if (place.is_slurm_task && tasks > place.slots) {
    refuse_usage(text("Slurm starts {} tasks here, for --workers {}", tasks, place.slots),
                 "Leave --workers out, or start that many with srun --ntasks-per-node.");
  }
  if (place.is_slurm_task) {
    place.slot = slurm_number(environment, "SLURM_LOCALID");
    place.worker_id = slurm_number(environment, "SLURM_PROCID");
    place.worker_count = slurm_number(environment, "SLURM_STEP_NUM_TASKS");
    if (place.slot < 0 || place.slot >= place.slots) {
      refuse_usage(text("SLURM_LOCALID={} is no slot of {}", place.slot, counted(place.slots, "worker")),
                   "Give --slot.");
    }
    return place;
  }
  // A step's one task on each node may be a script that starts that node's workers.
  const int nodes = tasks != 0 ? std::max(slurm_number(environment, "SLURM_STEP_NUM_NODES"), 1) : 1;
  place.slot = invocation.integer("slot", 0, place.slots - 1).value_or(0);
  place.worker_id = (tasks != 0 ? slurm_number(environment, "SLURM_NODEID") : 0) * place.slots + place.slot;
  place.worker_count = nodes * place.slots;
  return place;
}

}  // namespace presto
