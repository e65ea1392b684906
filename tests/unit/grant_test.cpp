#include "common/placement/grant.hpp"

#include "common/placement/gpu_numbering.hpp"
#include "tests/fixtures/made_up_machine.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

Environment within_step(Environment more) {
  more.insert({{"SLURM_JOB_ID", "7"}, {"SLURM_STEP_ID", "0"}});
  return more;
}

// On cores 0-7, whose second threads are CPUs 8-15.
std::string granted_cpus(const std::string& core_list, const Strings& affinities, const char* cpuset,
                         const Environment& environment) {
  std::vector<TaskView> tasks;
  for (const std::string& bound : affinities) tasks.push_back({*IdSet::parse(bound), *IdSet::parse(cpuset)});
  return derive_grant(machine_of({}).inventory, {core_list}, tasks, environment).cpus.str();
}

// Of four GPUs whose device files are numbered against PCI order, as on many boards.
std::string granted_gpus(const IdSet& visible, const Environment& environment) {
  Inventory inventory = machine_of({.switches = 1, .gpus = 2}).inventory;
  for (int gpu = 0; gpu < 4; ++gpu) {
    inventory.gpus[gpu].minor = 3 - gpu;
    inventory.gpus[gpu].uuid = text("GPU-{0}{0}{0}{0}-abcd", gpu);
  }
  const TaskGpus gpus = match_task_gpus(inventory, visible, environment);
  return gpus.unmatched.empty() ? gpus.granted.str() : "unmatched " + gpus.unmatched;
}

TEST_CASE("outside Slurm the grant is the caller's affinity") {
  CHECK(granted_cpus("", {"2-3"}, "0-15", {}) == "2-3");
}

TEST_CASE("in a cpuset the grant is all of it, however narrowly each task is bound") {
  CHECK(granted_cpus("4-5", {"4", "5"}, "4-5,12-13", within_step({{"SLURM_CPUS_ON_NODE", "4"}})) ==
        "4-5,12-13");
}

TEST_CASE("without a cpuset Slurm's core numbers are turned into the kernel's CPUs") {
  const Environment step = within_step({{"SLURM_CPUS_ON_NODE", "4"}});
  CHECK(granted_cpus("1,6", {"0-15"}, "0-15", step) == "1,6,9,14");
  // Where slurm.conf calls each thread a core, 10 and 11 are the threads of core 5.
  CHECK(granted_cpus("10-13", {"0-15"}, "0-15", step) == "5-6,13-14");
  CHECK_THROWS_AS(granted_cpus("all", {"0-15"}, "0-15", step), Refusal);
}

TEST_CASE("core numbers that the machine lacks still give as many cores") {
  CHECK(granted_cpus("16,24", {"0-15"}, "0-15", within_step({{"SLURM_CPUS_ON_NODE", "4"}})) == "0-1,8-9");
}

TEST_CASE("workers keep within an affinity that they inherit from slurmd, but not one that Slurm set") {
  Environment step = within_step({{"SLURM_CPUS_ON_NODE", "16"}});
  CHECK(granted_cpus("0-7", {"2-3", "2-3"}, "0-15", step) == "2-3");
  step["SLURM_CPU_BIND_TYPE"] = "mask_cpu:";
  CHECK(granted_cpus("0-7", {"2", "3"}, "0-15", step) == "0-15");
}

TEST_CASE("one task of a plain srun learns the step's CPUs from the masks of all") {
  const Environment step = within_step({{"SLURM_CPUS_ON_NODE", "4"},
                                        {"SLURM_CPU_BIND_TYPE", "mask_cpu:"},
                                        {"SLURM_CPU_BIND_LIST", "0x0101,0x1010"}});
  CHECK(granted_cpus("", {"0,8"}, "0-15", step) == "0,4,8,12");
}

TEST_CASE("a step that asks for one thread per core is not given the others") {
  CHECK(granted_cpus("0-1", {"0", "1"}, "0-1,8-9",
                     within_step({{"SLURM_CPUS_ON_NODE", "4"}, {"SLURM_THREADS_PER_CORE", "1"}})) == "0-1");
}

TEST_CASE("one core for each worker of a large node draws a warning, unless the user chose it") {
  const Inventory inventory = machine_of({}).inventory;
  const Grant two_cores{.cpus = {0, 1, 8, 9}};
  CHECK(codes(check_grant_size(inventory, two_cores, 2, within_step({}))) == Strings{"cores-few"});
  CHECK(check_grant_size(inventory, two_cores, 1, within_step({})).empty());
  CHECK(check_grant_size(inventory, two_cores, 2, within_step({{"SLURM_CPUS_PER_TASK", "1"}})).empty());
  CHECK(check_grant_size(inventory, whole_node(inventory), 8, within_step({})).empty());
}

TEST_CASE("the memory limit is the tighter of Slurm's and the cgroup's") {
  const Inventory inventory = machine_of({}).inventory;
  const auto limit = [&](std::uint64_t of_step, std::uint64_t of_cgroup) {
    const TaskView task{.bound_cpus = {0}, .allowed_cpus = {0}, .memory_limit_bytes = of_cgroup};
    return derive_grant(inventory, {"0", of_step}, {task}, within_step({})).memory_limit_bytes;
  };
  CHECK(limit(500, 900) == 500);
  CHECK(limit(900, 500) == 500);
  CHECK(limit(0, 900) == 900);
}

TEST_CASE("where Slurm hands out no memory, a job has the share of RealMemory that goes with its CPUs") {
  Inventory inventory = machine_of({}).inventory;
  const auto megabytes = [&](const char* job_cpus, std::int64_t asked = 0) {
    const TaskView task{.bound_cpus = {0}, .allowed_cpus = {0}};
    const Environment job = within_step({{"SLURM_JOB_CPUS_PER_NODE", job_cpus}, {"SLURM_CPUS_ON_NODE", "2"}});
    return derive_grant(inventory, {.core_list = "0", .asked_per_cpu = asked}, {task}, job)
               .memory_limit_bytes >>
           20U;
  };
  inventory.slurm_size = {.cpus = 8, .memory_bytes = std::uint64_t{4096} << 20U};
  CHECK(megabytes("8(x2)") == 4096);
  CHECK(megabytes("8,4(x2),1") == 2048);
  CHECK(megabytes("2", 1500) == 3000);
  CHECK(megabytes("2", 3000) == 4096);
  inventory.slurm_size.memory_bytes = 0;
  CHECK(megabytes("8") == 0);
  CHECK(megabytes("4") == inventory.numa_nodes[0].memory_bytes >> 20U);
}

TEST_CASE("under a device cgroup the GPUs are those that can be opened, whatever their numbers") {
  CHECK(granted_gpus({2, 3}, within_step({{"SLURM_STEP_GPUS", "0,1"}, {"CUDA_VISIBLE_DEVICES", "0,1"}})) ==
        "2-3");
  CHECK(granted_gpus({2, 3}, within_step({{"SLURM_STEP_GPUS", "2,3"}, {"CUDA_VISIBLE_DEVICES", "1"}})) ==
        "3");
  // The cgroup is the job's, and Slurm counts device files.
  CHECK(granted_gpus({2, 3}, within_step({{"SLURM_STEP_GPUS", "1"}})) == "2");
}

TEST_CASE("without a device cgroup Slurm's numbers are read in PCI order, and UUIDs beat them") {
  const IdSet all{0, 1, 2, 3};
  CHECK(granted_gpus(all, within_step({{"SLURM_STEP_GPUS", "1,3"}, {"CUDA_VISIBLE_DEVICES", "1,3"}})) ==
        "1,3");
  CHECK(granted_gpus(
            all, within_step({{"SLURM_STEP_GPUS", "0"}, {"CUDA_VISIBLE_DEVICES", "GPU-3333-abcd"}})) == "3");
}

TEST_CASE("a user can narrow the GPUs that Slurm gave, but not widen them") {
  const IdSet all{0, 1, 2, 3};
  CHECK(granted_gpus(all, within_step({{"SLURM_STEP_GPUS", "1,3"}, {"CUDA_VISIBLE_DEVICES", "3"}})) == "3");
  CHECK(granted_gpus(all, within_step({{"SLURM_STEP_GPUS", "1"}, {"CUDA_VISIBLE_DEVICES", "0,1,2"}})) == "1");
  CHECK(granted_gpus(all, within_step({{"SLURM_JOB_GPUS", "1"}, {"CUDA_VISIBLE_DEVICES", "1"}})).empty());
}

TEST_CASE("outside Slurm CUDA_VISIBLE_DEVICES is read as CUDA reads it") {
  const IdSet all{0, 1, 2, 3};
  CHECK(granted_gpus(all, {}) == "0-3");
  CHECK(granted_gpus(all, {{"CUDA_VISIBLE_DEVICES", ""}}).empty());
  CHECK(granted_gpus(all, {{"CUDA_VISIBLE_DEVICES", "2,GPU-00,-1,3"}}) == "0,2");
  CHECK(granted_gpus({1, 3}, {{"CUDA_VISIBLE_DEVICES", "1"}}) == "3");
}

TEST_CASE("MIG instances and GPUs that the node lacks are not guessed at") {
  const IdSet all{0, 1, 2, 3};
  CHECK(granted_gpus(all, within_step({{"SLURM_STEP_GPUS", "4"}})) == "unmatched SLURM_STEP_GPUS=4");
  CHECK(granted_gpus(all, {{"CUDA_VISIBLE_DEVICES", "MIG-1"}}) == "unmatched CUDA_VISIBLE_DEVICES=MIG-1");
}

}  // namespace
}  // namespace presto::test
