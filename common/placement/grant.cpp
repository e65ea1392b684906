#include "common/placement/grant.hpp"

#include <algorithm>
#include <charconv>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"
#include "common/placement/slurm_context.hpp"

namespace presto {
namespace {

std::uint64_t slurm_count(const Environment& environment, const std::string& name) {
  return std::max<std::int64_t>(parse_integer(value_of(environment, name)).value_or(0), 0);
}

// The part of each core that lies in `cpus`, in Slurm's order.
std::vector<IdSet> cores_within(const Inventory& inventory, const IdSet& cpus) {
  std::vector<IdSet> cores;
  for (const Core& core : inventory.cores) {
    if (IdSet part = core.cpus & cpus; !part.empty()) cores.push_back(std::move(part));
  }
  return cores;
}

// The union of "0x0F,0xF0", which task/affinity exports with a mask for each task of the node.
IdSet cpus_of_masks(const std::string& masks) {
  IdSet cpus;
  for (const std::string& mask : split(masks, ',')) {
    if (!mask.starts_with("0x") || mask.size() > IdSet::max_id / 4) return {};
    for (int place = 0; place + 2 < std::ssize(mask); ++place) {
      const char* digit = &mask[mask.size() - 1 - place];
      unsigned bits = 0;
      std::from_chars(digit, digit + 1, bits, 16);
      for (int bit = 0; bit < 4; ++bit) {
        if (((bits >> bit) & 1U) != 0) cpus.insert(4 * place + bit);
      }
    }
  }
  return cpus;
}

// `numbers` index hwloc's cores, or its threads where slurm.conf calls each thread a core.
IdSet cpus_of_slurm_cores(const Inventory& inventory, const IdSet& numbers, const IdSet& allowed) {
  std::vector<IdSet> units;
  std::vector<IdSet> threads;
  for (const Core& core : inventory.cores) {
    units.push_back(core.cpus);
    for (const int cpu : core.cpus) threads.push_back({cpu});
  }
  if (numbers.back() >= std::ssize(units) && numbers.back() < std::ssize(threads)) units = std::move(threads);
  const bool fits = std::all_of(numbers.begin(), numbers.end(), [&](int number) {
    return number < std::ssize(units) && units[number].intersects(allowed);
  });
  // A slurmd in a container, or under config_overrides, numbers cores that are not the machine's. Their
  // count still holds.
  if (!fits) units = cores_within(inventory, allowed);
  const int last = numbers.front() + static_cast<int>(numbers.size()) - 1;
  IdSet cpus;
  for (const int number : fits ? numbers : IdSet::range(numbers.front(), last))
    cpus |= units[number % units.size()];
  return cpus & allowed;
}

IdSet cpus_of_step(const Inventory& inventory, const StepResources& step, const std::vector<TaskView>& tasks,
                   const Environment& environment) {
  IdSet bound;
  IdSet allowed;
  for (const TaskView& task : tasks) {
    bound |= task.bound_cpus;
    allowed |= task.allowed_cpus;
  }
  if (step.core_list.empty() && !in_srun_step(environment)) return bound;
  if (step.core_list.empty() && value_of(environment, "SLURM_CPU_BIND_TYPE").starts_with("mask_cpu")) {
    bound |= cpus_of_masks(value_of(environment, "SLURM_CPU_BIND_LIST")) & allowed;
  }
  // Without a cpuset, the tasks' affinities are all that marks the step's CPUs, provided they cover them.
  if (bound.size() >= slurm_count(environment, "SLURM_CPUS_ON_NODE")) allowed = bound;
  // An affinity that Slurm did not set is slurmd's own, beyond which no task of this node is meant to run.
  const std::string bind_type = value_of(environment, "SLURM_CPU_BIND_TYPE");
  if ((bind_type.empty() || bind_type == "none") && allowed.includes(whole_node(inventory).cpus))
    allowed = bound;
  if (step.core_list.empty()) return allowed;

  const auto numbers = IdSet::parse(step.core_list);
  if (!numbers || numbers->empty()) {
    throw Refusal(make_finding(Code::grant_unknown,
                               text("Slurm lists the step's cores as '{}'", step.core_list),
                               "Report this, with the Slurm release."));
  }
  if (cores_within(inventory, allowed).size() <= numbers->size()) return allowed;
  return cpus_of_slurm_cores(inventory, *numbers, allowed);
}

// Slurm's cpuset holds whole cores even where the step asked for fewer threads of each.
IdSet without_unwanted_threads(const Inventory& inventory, const IdSet& cpus,
                               const Environment& environment) {
  std::uint64_t threads = slurm_count(environment, "SLURM_THREADS_PER_CORE");
  if (threads == 0 && value_of(environment, "SLURM_HINT") == "nomultithread") threads = 1;
  if (threads == 0 || !in_slurm_job(environment)) return cpus;
  IdSet kept;
  for (const IdSet& core : cores_within(inventory, cpus)) {
    for (std::size_t thread = 0; thread < std::min<std::uint64_t>(threads, core.size()); ++thread) {
      kept.insert(core.ids()[thread]);
    }
  }
  return kept;
}

std::uint64_t asked_megabytes(const StepResources& step, const Environment& environment) {
  const std::uint64_t cpus = slurm_count(environment, "SLURM_CPUS_ON_NODE");
  if (step.asked_per_node > 0) return step.asked_per_node;
  if (step.asked_per_cpu > 0) return step.asked_per_cpu * cpus;
  const std::uint64_t per_node = slurm_count(environment, "SLURM_MEM_PER_NODE");
  return per_node != 0 ? per_node : slurm_count(environment, "SLURM_MEM_PER_CPU") * cpus;
}

// SLURM_JOB_CPUS_PER_NODE is "8(x2),4", and nothing tells which entry is this node's. 0 if it is not set.
std::int64_t cpus_of_job(const Environment& environment) {
  const auto of_step = static_cast<std::int64_t>(slurm_count(environment, "SLURM_CPUS_ON_NODE"));
  std::int64_t fewest = 0;
  for (const std::string& entry : split(value_of(environment, "SLURM_JOB_CPUS_PER_NODE"), ',')) {
    const std::int64_t cpus = parse_integer(entry.substr(0, entry.find('('))).value_or(0);
    if (cpus >= of_step && (fewest == 0 || cpus < fewest)) fewest = cpus;
  }
  return fewest;
}

// Where Slurm hands out cores alone, other jobs count on the memory that goes with theirs. 0: no limit.
std::uint64_t share_of_node_memory(const Inventory& inventory, const IdSet& cpus,
                                   const Environment& environment) {
  const auto all_cpus = static_cast<double>(whole_node(inventory).cpus.size());
  const auto job_cpus = static_cast<double>(cpus_of_job(environment));
  const SlurmNodeSize& size = inventory.slurm_size;
  const double share = size.cpus > 0 ? job_cpus / static_cast<double>(size.cpus)
                                     : std::max(job_cpus, static_cast<double>(cpus.size())) / all_cpus;
  if (job_cpus == 0 || share >= 1) return size.memory_bytes;
  std::uint64_t physical = 0;
  for (const NumaNode& node : inventory.numa_nodes) physical += node.cpus.empty() ? 0 : node.memory_bytes;
  return static_cast<std::uint64_t>(
      share * static_cast<double>(size.memory_bytes > 0 ? size.memory_bytes : physical));
}

std::uint64_t tighter_limit(std::uint64_t one, std::uint64_t other) {
  return one == 0 || other == 0 ? std::max(one, other) : std::min(one, other);
}

std::uint64_t memory_of_step(const Inventory& inventory, const StepResources& step, const IdSet& cpus,
                             const Environment& environment) {
  if (step.memory_bytes > 0 || !in_slurm_job(environment)) return step.memory_bytes;
  // Slurm tells none where it does not hand out memory, though the user may have asked for some.
  const std::uint64_t asked = asked_megabytes(step, environment) << 20U;
  return asked > 0 ? tighter_limit(asked, inventory.slurm_size.memory_bytes)
                   : share_of_node_memory(inventory, cpus, environment);
}

void grant_gpus(Grant& grant, const Inventory& inventory, const std::vector<TaskView>& tasks) {
  IdSet granted;
  for (const TaskView& task : tasks) {
    granted |= task.gpus.granted;
    grant.task_gpus.push_back(task.gpus);
  }
  if (std::count(grant.task_gpus.begin(), grant.task_gpus.end(), tasks[0].gpus) == std::ssize(tasks)) {
    grant.task_gpus.resize(1);
  }
  grant.gpus.clear();
  for (const int gpu : granted) grant.gpus.push_back(inventory.gpus.at(gpu).pci);
}

}  // namespace

Grant derive_grant(const Inventory& inventory, const StepResources& step, const std::vector<TaskView>& tasks,
                   const Environment& environment) {
  const TaskView& first = tasks.at(0);
  Grant grant = whole_node(inventory);
  const IdSet cpus = cpus_of_step(inventory, step, tasks, environment);
  grant.cpus = without_unwanted_threads(inventory, grant.cpus & cpus, environment);
  if (grant.cpus.empty()) {
    throw Refusal(make_finding(Code::grant_unknown,
                               text("none of the allowed CPUs ({}) is in the node's inventory", cpus.str()),
                               "Check that /sys/devices/system/cpu shows this machine, and that no HWLOC_ "
                               "variable points at another."));
  }
  if (!first.allowed_memory_nodes.empty()) grant.memory_nodes = first.allowed_memory_nodes;
  grant.memory_limit_bytes =
      tighter_limit(memory_of_step(inventory, step, grant.cpus, environment), first.memory_limit_bytes);
  grant_gpus(grant, inventory, tasks);
  grant.toward_srun = first.toward_srun;
  for (const TaskView& task : tasks) grant.bound_cpus.push_back(task.bound_cpus);
  return grant;
}

Findings check_grant_size(const Inventory& inventory, const Grant& grant, int workers,
                          const Environment& environment) {
  constexpr std::ptrdiff_t sliver = 4;
  const auto cores = std::ssize(cores_within(inventory, grant.cpus));
  const bool chosen = environment.contains("SLURM_CPUS_PER_TASK") || !in_srun_step(environment);
  if (chosen || cores > workers || std::ssize(inventory.cores) < sliver * workers) return {};
  return {make_finding(
      Code::cores_few,
      text("Slurm gave the workers at most one core each, of the node's {}", inventory.cores.size()),
      "Ask for more with -c, or for all with --exclusive. -c1 silences this.")};
}

Grant whole_node(const Inventory& inventory) {
  Grant grant;
  const bool tells_memory = std::any_of(inventory.numa_nodes.begin(), inventory.numa_nodes.end(),
                                        [](const NumaNode& node) { return node.memory_bytes > 0; });
  for (const NumaNode& node : inventory.numa_nodes) {
    grant.cpus |= node.cpus;
    if (node.memory_bytes > 0 || !tells_memory) grant.memory_nodes.insert(node.id);
  }
  for (const Gpu& gpu : inventory.gpus) grant.gpus.push_back(gpu.pci);
  return grant;
}

PRESTO_JSON_FIELDS(TaskGpus, granted, visible, unmatched)
PRESTO_JSON_FIELDS(TaskView, bound_cpus, allowed_cpus, allowed_memory_nodes, memory_limit_bytes, gpus,
                   toward_srun)

}  // namespace presto
