// From the options and the site's defaults to a finished plan, by the one way that every caller takes.
#include "common/preparation/prepare.hpp"

#include "common/base/json.hpp"
#include "common/model/plugin_settings.hpp"
#include "tests/fixtures/made_up_machine.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

Request request_at_site(const OptionValues& typed, const Strings& plugstack_arguments) {
  return parse_request(typed, parse_plugin_settings(plugstack_arguments).defaults);
}

TEST_CASE("what is typed beats the engine, and the engine beats the site") {
  const Strings efa_site{"ucx=efa", "gpus=auto", "verify=mesh", "rails=r0:1"};
  const Request java = request_at_site({{"engine", "java"}}, efa_site);
  CHECK(java.fabric == Fabric::off);
  CHECK_FALSE(java.gpus);
  CHECK(java.rails.empty());
  CHECK_FALSE(java.verify.has_value());
  CHECK(request_at_site({}, efa_site).fabric == Fabric::efa);
  CHECK(request_at_site({{"engine", "java"}, {"ucx", "tcp"}}, efa_site).fabric == Fabric::tcp);
  CHECK(request_at_site({}, {"engine=java", "ucx=efa"}).fabric == Fabric::off);
  CHECK(request_at_site({{"engine", "native"}}, {"engine=java", "ucx=efa"}).fabric == Fabric::efa);
}

TEST_CASE("a default of the site gives way where it would contradict what is typed") {
  CHECK_FALSE(request_at_site({{"ucx", "off"}}, {"verify=fabric"}).verify.has_value());
  CHECK(request_at_site({{"verify", "fabric"}}, {"ucx=off"}).fabric == Fabric::automatic);
  CHECK_FALSE(request_at_site({}, {"verify=fabric"}).verify_is_typed);
}

// srun's leader has a view of each task. `plan` and `exec` have only their own process's.
TEST_CASE("srun, plan and exec come to one plan under the site's defaults") {
  const std::string site_default = GENERATE("bind=off", "bind=socket", "ucx=off", "gpus=off", "engine=java");
  CAPTURE(site_default);
  const Inventory inventory = machine_of({.switches = 1, .gpus = 1}).inventory;
  const Request request = request_at_site({{"workers", "2"}}, {site_default});
  const IdSet cpus = IdSet::range(1, 6) | IdSet::range(9, 14);
  const TaskView view{.bound_cpus = cpus,
                      .allowed_cpus = cpus,
                      .allowed_memory_nodes = {0, 1},
                      .gpus = {.granted = {0, 1}, .visible = {0, 1}}};
  const auto slots_from = [&](const std::vector<TaskView>& views) {
    return prepare(request, inventory, derive_grant(inventory, {}, views, {}), {}, {}).slots;
  };
  const std::vector<Slot> of_srun = slots_from({view, view});
  REQUIRE(of_srun.size() == 2);
  CHECK(dump_json(of_srun) == dump_json(slots_from({view})));
  CHECK((of_srun[0].cpus == cpus) == (site_default == "bind=off"));
}

TEST_CASE("a grant without a known CPU, or with an unknown GPU, is refused") {
  const Inventory inventory = machine_of({.switches = 1, .gpus = 1}).inventory;
  Grant grant = whole_node(inventory);
  grant.task_gpus = {{.unmatched = "CUDA_VISIBLE_DEVICES=MIG-1"}};
  CHECK(codes(prepare({.workers = 1, .fabric = Fabric::off}, inventory, grant, {}, {}).findings) ==
        Strings{"gpu-unknown"});
  grant = whole_node(inventory);
  grant.cpus = {};
  CHECK(codes(prepare({.workers = 1, .fabric = Fabric::off, .gpus = false}, inventory, grant, {}, {})
                  .findings) == Strings{"grant-unknown"});
}

TEST_CASE("a job that was given GPUs becomes CPU workers only if it asks") {
  const Inventory inventory = machine_of({.switches = 1}).inventory;
  const Environment job{{"SLURM_JOB_GPUS", "0,1"}};
  Request request{.workers = 1, .fabric = Fabric::off};
  CHECK(codes(prepare(request, inventory, whole_node(inventory), {}, job).findings) ==
        Strings{"gpus-without-driver"});
  request.gpus = false;
  CHECK(prepare(request, inventory, whole_node(inventory), {}, job).findings.empty());
}

TEST_CASE("GPUs that a cgroup hides from each other draw a warning, and rule out NVLink") {
  const Inventory inventory = machine_of({.switches = 1, .gpus = 1}).inventory;
  Grant grant = whole_node(inventory);
  const auto found = [&](Fabric fabric) {
    return codes(prepare({.workers = 2, .fabric = fabric}, inventory, grant, {}, {}).findings);
  };
  grant.task_gpus = {{.granted = {0}, .visible = {0, 1}}, {.granted = {1}, .visible = {0, 1}}};
  CHECK(found(Fabric::nvlink).empty());
  grant.task_gpus = {{.granted = {0}, .visible = {0}}, {.granted = {1}, .visible = {1}}};
  CHECK(found(Fabric::tcp) == Strings{"rail-far", "gpus-hidden"});
  CHECK(found(Fabric::nvlink) == Strings{"nvlink-unavailable", "gpus-hidden"});
}

}  // namespace
}  // namespace presto::test
