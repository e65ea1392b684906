#include <unistd.h>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/placement/plan_table.hpp"
#include "common/setup/task_view.hpp"
#include "common/system/messages_to_user.hpp"
#include "common/worker/worker_environment.hpp"
#include "helperd/command/command.hpp"
#include "helperd/inventory/discovery.hpp"
#include "helperd/slots/plan/plan_picture.hpp"
#include "helperd/trial/local_plan.hpp"

namespace presto {
namespace {

constexpr int plan_format_version = 1;

// A file that the user names and that cannot be used is bad usage.
Inventory load_named_topology(const std::string& path) {
  if (path.empty()) refuse_usage("--topology is empty", "Give the path of a file.");
  return as_usage([&] { return load_inventory(path); });
}

Json null_if_empty(const std::string& value) {
  return value.empty() ? Json(nullptr) : Json(value);
}

std::string render_plan_json(const Plan& planned, const Site& site, const Environment& user) {
  Json slots = Json::array();
  for (const Slot& slot : planned.slots) {
    slots.push_back(
        {{"slot", slot.index},
         {"cpus", slot.cpus},
         {"numa_nodes", slot.numa_nodes.ids()},
         {"memory_bytes", slot.memory_bytes},
         {"gpu", slot.gpu ? Json{{"pci", slot.gpu->pci}, {"cuda_id", slot.gpu->cuda_id}} : Json(nullptr)},
         {"rails", slot.rails},
         {"why", null_if_empty(slot.why)},
         {"address", null_if_empty(slot.address)},
         {"address_device", null_if_empty(slot.address_device)},
         {"http_port", slot.http_port != 0 ? Json(slot.http_port) : Json(nullptr)},
         {"env", slot_environment(planned.fabric, slot, site, user)}});
  }
  const Json document{{"version", plan_format_version},
                      {"fabric", planned.fabric},
                      {"slots", slots},
                      {"left_out", planned.left_out},
                      {"findings", planned.findings}};
  return dump_json(document, 2) + '\n';
}

std::string render_slots(const Plan& planned) {
  std::vector<Worker> workers;
  for (const Slot& slot : planned.slots) workers.push_back({.fabric = planned.fabric, .slot = slot});
  return render_plan_table(workers) + render_left_out(planned.left_out);
}

std::string picture_title(const Invocation& invocation, const Inventory& inventory, const Plan& planned) {
  const std::string path = invocation.get("topology");
  std::string machine = inventory.instance_type.empty() ? "This node" : inventory.instance_type;
  if (inventory.recorded) machine = path.substr(path.rfind('/') + 1);
  if (planned.slots.empty()) return machine + ": the plan is refused";
  return text("{}: {}, {}", machine,
              counted(planned.slots.size(), planned.slots[0].gpu ? "GPU worker" : "CPU worker"),
              title_of(planned.fabric));
}

int run_plan(const Invocation& invocation) {
  if (invocation.has("json") && invocation.has("svg")) {
    refuse_usage("--json and --svg both want standard output", "Give one of them.");
  }
  const Request request = invocation.request();
  const Site site = invocation.site();
  const Inventory inventory =
      invocation.has("topology") ? load_named_topology(invocation.get("topology")) : discover_inventory();
  const Environment user = parse_environment(environ);
  const Grant grant =
      inventory.recorded
          ? whole_node(inventory)
          : derive_grant(inventory, {}, {view_of_task(observe_limits(), inventory, user)}, user);
  const Plan planned = local_plan(request, inventory, grant, site, user);

  if (invocation.has("json")) {
    print_output(render_plan_json(planned, site, user));
  } else if (invocation.has("svg")) {
    print_output(render_plan_svg(inventory, planned, picture_title(invocation, inventory, planned)));
  } else {
    print_output(render_slots(planned));
  }
  if (!invocation.has("json")) print_findings(planned.findings);
  return has_error(planned.findings) ? exit_finding : exit_fine;
}

const CommandRegistration plan_registration({
    .name = "plan",
    .summary = "Show where workers would be placed, on this node or on a recorded one.",
    .request_options = all_request_options(),
    .arguments = {{"topology", "FILE",
                   text("Plan for the machine in this hwloc XML file, of at most {} MiB.",
                        max_topology_bytes >> 20U)},
                  {"config", "FILE", "The site's settings (default: the installed helperd.toml)."},
                  {"json", "", "Print the plan, with each worker's environment, as JSON."},
                  {"svg", "", "Print a picture of the machine and the plan."}},
    .run = run_plan,
});

}  // namespace
}  // namespace presto
