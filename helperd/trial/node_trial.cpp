#include "helperd/trial/node_trial.hpp"

#include <unistd.h>

#include "common/base/json.hpp"
#include "common/placement/peer_routes.hpp"
#include "common/setup/task_view.hpp"
#include "common/system/limits.hpp"
#include "common/system/messages_to_user.hpp"
#include "common/worker/worker_environment.hpp"
#include "helperd/host/program_path.hpp"
#include "helperd/inventory/discovery.hpp"
#include "helperd/trial/local_plan.hpp"

namespace presto {
namespace {

NodeTrial trial_of(const Invocation& invocation, const Site& site, Plan plan) {
  NodeTrial trial{.request = {.fabric = plan.fabric,
                              .slots = std::move(plan.slots),
                              .policy = site.ucx,
                              .worker_command = invocation.get("worker"),
                              .verbs_only = invocation.has("devices"),
                              .any_port = true},
                  .environment = parse_environment(environ),
                  .findings = std::move(plan.findings),
                  .site = site};
  if (invocation.has("worker")) trial.environment.erase("PRESTO_WORKER_PROGRAM");
  if (trial.request.slots.empty() || trial.request.verbs_only) return trial;
  const Slot& first = trial.request.slots.front();
  trial.request.against_host_staging =
      setting_against_host_staging(plan.fabric, first, site, trial.environment);
  for (const auto& [name, value] : slot_environment(plan.fabric, first, site, trial.environment)) {
    trial.environment[name] = value;
  }
  return trial;
}

void require_worker_program(const Invocation& invocation) {
  if (!invocation.has("worker")) return;
  const std::string worker = invocation.get("worker");
  if (find_program(worker).empty()) {
    refuse_usage("--worker " + worker + " is no program",
                 "Name the workers' program, such as presto_server.");
  }
}

}  // namespace

std::vector<std::string> trial_request_options() {
  return {"workers", "ucx", "gpus", "rails", "address"};
}

std::vector<Argument> trial_arguments(std::vector<Argument> own) {
  own.push_back({"worker", "PROGRAM", "Load UCX as this program would"});
  own.push_back({"config", "FILE", "The site's settings, in place of /etc/spank-presto/helperd.toml"});
  own.push_back({"json", "", "Print the result as JSON"});
  return own;
}

NodeTrial plan_trial(const Invocation& invocation) {
  const Request request = invocation.request();
  require_worker_program(invocation);
  raise_limits();
  try {
    const Site site = invocation.site();
    const Inventory inventory = discover_inventory();
    // A check of the devices alone is no judge of the caller's UCX variables.
    const Environment user = invocation.has("devices") ? Environment{} : parse_environment(environ);
    Grant grant = whole_node(inventory);
    grant.toward_srun = address_toward_srun(inventory, parse_environment(environ));
    NodeTrial trial = trial_of(invocation, site, local_plan(request, inventory, grant, site, user));
    trial.inventory = inventory;
    if (addresses_are_defaults(request, trial.request.fabric)) {
      Request other = request;
      other.node_address = true;
      const Plan plan = local_plan(other, inventory, grant, site, user);
      if (takes_other_ways(plan.slots, trial.request.slots)) trial.on_node_address = plan.slots;
    }
    return trial;
  } catch (const BadUsage&) {
    throw;
  } catch (const Refusal& refusal) {
    return {.request = {.fabric = request.fabric}, .findings = {refusal.finding()}};
  }
}

NodeTrial plan_image_trial(const Invocation& invocation) {
  const Request request = invocation.request();
  require_worker_program(invocation);
  Slot slot;
  if (invocation.has("gpus") && request.gpus) slot.gpu.emplace();
  const Fabric fabric = request.fabric == Fabric::automatic ? Fabric::tcp : request.fabric;
  const Site site = invocation.site();
  NodeTrial trial =
      trial_of(invocation, site,
               {fabric, {slot}, check_user_environment(fabric, slot, site, parse_environment(environ))});
  trial.request.image_only = true;
  return trial;
}

std::vector<std::string> rails_of(const CheckRequest& request) {
  std::vector<std::string> rails;
  for (const Slot& slot : request.slots) {
    for (const std::string& rail : slot.rails) {
      if (std::ranges::find(rails, rail) == rails.end()) rails.push_back(rail);
    }
  }
  return rails;
}

int report_trial(const Invocation& invocation, Findings findings, const std::string& summary,
                 const Json& facts) {
  findings = merge_findings(std::move(findings));
  const bool sound = !has_error(findings);
  if (invocation.has("json")) {
    Json report{{"version", 1}, {"ok", sound}};
    report.update(facts);
    report["findings"] = findings;
    print_output(dump_json(report, 2) + '\n');
  } else {
    print_findings(findings);
    if (sound) print_output(summary);
  }
  return sound ? exit_fine : exit_finding;
}

}  // namespace presto
