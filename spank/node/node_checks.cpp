#include "spank/node/node_checks.hpp"

#include "common/base/format.hpp"
#include "common/preparation/prepare.hpp"
#include "common/worker/worker_environment.hpp"

namespace presto {
namespace {

// What an image set for a UCX variable that we set is replaced, so only the user's own value is judged.
Environment users_environment(const Task& leader) {
  Environment user = leader.environment;
  for (const char* name : {"UCX_TLS", "UCX_NET_DEVICES", "UCX_SOCKADDR_TLS_PRIORITY"})
    user[name] = value_of(leader.step.submitted, name);
  return user;
}

Plan plan_node(const Task& leader, const std::vector<TaskView>& views) {
  const Step& step = leader.step;
  Grant grant = derive_grant(step.helper.inventory, step.resources, views, leader.environment);
  grant.http_ports = step.helper.http_ports;
  Plan placed =
      prepare(step.request, step.helper.inventory, grant, step.helper.site, users_environment(leader));
  for (Slot& slot : placed.slots) {
    if (!step.request.verbose) slot.why.clear();  // keeps the report small
  }
  return placed;
}

std::unique_ptr<ProbeSession> start_probe(const Task& leader, const Plan& placed) {
  const Step& step = leader.step;
  if (step.request.verify == Verify::off || placed.fabric == Fabric::off) return nullptr;
  Environment environment =
      slot_environment(placed.fabric, placed.slots[0], step.helper.site, step.submitted);
  environment.insert(leader.environment.begin(), leader.environment.end());
  const bool can_prove = step.node_count > 1 && leader.pmi.available();
  return std::make_unique<ProbeSession>(
      step.probe,
      CheckRequest{.fabric = placed.fabric,
                   .slots = placed.slots,
                   .policy = step.helper.site.ucx,
                   .worker_command = leader.command,
                   .offer_proof = can_prove && wants_proof(step.request, placed.fabric)},
      environment);
}

// The daemon's view is older and is not the user's, so it only adds warnings to what the user's probe saw.
Findings daemon_warnings(const Step& step, const Plan& placed, const Findings& seen) {
  Findings warnings;
  for (const RailHealth& health : step.helper.health) {
    const bool is_assigned = std::any_of(placed.slots.begin(), placed.slots.end(), [&](const Slot& slot) {
      return std::count(slot.rails.begin(), slot.rails.end(), health.rail) > 0;
    });
    for (Finding finding : is_assigned ? health.findings : Findings{}) {
      const auto is_same = [&](const Finding& other) { return other.code == finding.code; };
      if (has_error(seen) || std::any_of(seen.begin(), seen.end(), is_same)) continue;
      finding.severity = std::min(finding.severity, Severity::warning);
      finding.message = "presto-helperd last saw: " + finding.message;
      finding.slots = {};
      warnings += std::move(finding);
    }
  }
  return warnings;
}

void fill_report(CheckedNode& node, Task& leader, Crew& crew) {
  const Step& step = leader.step;
  NodeReport& report = node.report;
  const std::vector<TaskView> views = crew.gather_views();
  if (has_error(report.findings)) return;
  const Plan placed = plan_node(leader, views);
  report.findings += placed.findings;
  if (has_error(report.findings)) return;

  // Short of the whole, so that a hung probe is named before the other nodes give up on this one.
  const Deadline probe_deadline(std::chrono::milliseconds(step.request.timeout) * 2 / 3);
  node.probe = start_probe(leader, placed);
  report.fabric = placed.fabric;
  report.shape = shape_of(placed.slots, step.helper.inventory);
  for (const Slot& slot : placed.slots) report.workers.push_back(leader.worker(placed.fabric, slot));
  report.findings += crew.set_up(placed);
  report.findings += check_container(step.host_root, step.request.run_folder);
  if (!node.probe) return;

  CheckResult result = node.probe->await_checks(probe_deadline);
  report.findings += daemon_warnings(step, placed, result.findings);
  report.findings += std::move(result.findings);
  report.node.ucx_version = result.ucx_version;
  report.node.ucx_library = result.ucx_library;
  node.contact = result.contact;
}

}  // namespace

CheckedNode check_node(Task& leader, Crew& crew) {
  CheckedNode node{
      .report = {.node = {.name = leader.node, .instance_type = leader.step.helper.inventory.instance_type},
                 .findings = leader.step.findings}};
  try {
    fill_report(node, leader, crew);
  } catch (...) {
    node.report.findings += finding_of_current_exception();
  }
  return node;
}

bool wants_proof(const Request& request, Fabric fabric) {
  return request.verify ? request.verify == Verify::fabric : is_rdma(fabric);
}

}  // namespace presto
