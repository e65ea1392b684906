#include "spank/node/slurm_node.hpp"

#include <dlfcn.h>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/placement/peer_routes.hpp"
#include "common/preparation/prepare.hpp"
#include "common/presto/cluster_variables.hpp"
#include "common/run_folder/step_files.hpp"
#include "common/system/child_output.hpp"
#include "common/system/messages_to_user.hpp"
#include "common/system/routes.hpp"
#include "common/worker/worker_environment.hpp"
#include "spank/host_list.hpp"

namespace presto {
namespace {

// The daemon's view is older and is not the user's, so it only adds warnings to what the user's probe saw.
Findings daemon_warnings(const Step& step, const Plan& placed, const Findings& seen) {
  Findings warnings;
  for (const RailHealth& health : step.helper.health) {
    const bool is_assigned = std::ranges::any_of(
        placed.slots, [&](const Slot& slot) { return std::ranges::count(slot.rails, health.rail) > 0; });
    for (const Finding& finding : is_assigned ? health.findings : Findings{}) {
      if (has_error(seen) || std::ranges::count(seen, finding.code, &Finding::code) > 0) continue;
      warnings += Finding{.code = finding.code,
                          .severity = std::min(finding.severity, Severity::warning),
                          .message = "presto-helperd last saw: " + finding.message,
                          .fix = finding.fix,
                          .later_code = finding.later_code};
    }
  }
  return warnings;
}

Findings warn_of_unchecked_programs(const std::vector<std::string>& commands) {
  const auto other = std::ranges::find_if(commands, [&](const auto& one) { return one != commands.front(); });
  if (other == commands.end()) return {};
  return {
      make_finding(Code::programs_differ,
                   text("only the UCX of {} is checked, and some workers run {}", commands.front(), *other),
                   "Check the other programs with presto-slots check --worker.")};
}

}  // namespace

Plan SlurmNode::prepare_with(bool node_address, const Environment& user) const {
  Request request = step_.request;
  request.node_address = node_address;
  return presto::prepare(request, step_.helper.inventory, grant_, step_.helper.site, user);
}

Plan SlurmNode::prepare(const std::vector<std::string>& views, bool node_address) {
  std::vector<TaskView> tasks;
  for (const std::string& view : views) tasks.push_back(parse_json(view).get<TaskView>());
  grant_ = derive_grant(step_.helper.inventory, step_.resources, tasks, task_.environment);
  grant_.http_ports = step_.helper.http_ports;
  // What an image has set counts only for the variables that we leave alone, and the plan tells which those
  // are.
  Environment user = task_.environment;
  std::erase_if(user, [&](const auto& variable) {
    return variable.first.starts_with("UCX_") && !step_.submitted.contains(variable.first);
  });
  Plan plan = prepare_with(node_address, user);
  if (user.size() != task_.environment.size() && !plan.slots.empty()) {
    user = task_.environment;
    for (const auto& [name, ours] : slot_environment(plan.fabric, plan.slots[0], step_.helper.site, {}))
      user[name] = value_of(step_.submitted, name);
    plan = prepare_with(node_address, user);
  }
  coordinator_bytes_ = set_aside_coordinator_memory(plan, task_.node, step_.submitted);
  for (Slot& slot : plan.slots) {
    if (!step_.request.verbose) slot.why.clear();  // keeps the report small
  }
  return plan;
}

bool SlurmNode::could_take_node_address(const Plan& plan) {
  if (step_.node_count == 1 || plan.fabric == Fabric::off ||
      !addresses_are_defaults(step_.request, plan.fabric))
    return false;
  return takes_other_ways(prepare_with(true, step_.submitted).slots, plan.slots);
}

void SlurmNode::follow_routes(Plan& plan,
                              const std::function<std::vector<std::string>()>& addresses_of_peers) {
  std::vector<std::string> addresses = addresses_of_peers();
  // Under another --mpi the other nodes' addresses are not known.
  const bool are_known = !addresses.empty() || step_.node_count == 1;
  if (!are_known) addresses = likely_peer_addresses(plan, networks_behind_routers());
  std::ranges::move(distinct_addresses(plan.slots), std::back_inserter(addresses));
  routes_ = routes_to(addresses);
  if (!are_known) routes_->unrouted.clear();
  presto::follow_routes(plan, *routes_, step_.helper.inventory);
}

void SlurmNode::start_checks(const Plan& plan, bool proof_follows) {
  if (step_.request.verify == Verify::off || plan.fabric == Fabric::off) return;
  Environment environment = slot_environment(plan.fabric, plan.slots[0], step_.helper.site, step_.submitted);
  environment.insert(task_.environment.begin(), task_.environment.end());
  checks_.emplace(step_.probe,
                  CheckRequest{.fabric = plan.fabric,
                               .slots = plan.slots,
                               .policy = step_.helper.site.ucx,
                               .worker_command = task_.commands.front(),
                               .offer_proof = proof_follows,
                               .against_host_staging = setting_against_host_staging(
                                   plan.fabric, plan.slots[0], step_.helper.site, step_.submitted)},
                  environment);
}

NodeReport SlurmNode::finish_checks(Plan& plan, const Deadline& deadline) {
  const CheckResult result = checks_ ? checks_->await_checks(deadline) : CheckResult{};
  NodeReport report{
      .node = {task_.node, result.ucx_version, result.ucx_library, step_.helper.inventory.instance_type},
      .fabric = plan.fabric,
      .shape = shape_of(plan.slots, step_.helper.inventory),
      .findings = checks_ ? daemon_warnings(step_, plan, result.findings) : Findings{}};
  // The coordinator's node is still like the others.
  report.shape.memory_bytes += coordinator_bytes_;
  if (checks_) report.findings += warn_of_unchecked_programs(task_.commands);
  checks_.reset();
  report.findings += result.findings;
  for (Slot& slot : plan.slots) {
    learn_from_checks(slot, result);
    report.workers.push_back(task_.worker(plan.fabric, slot));
  }
  return report;
}

void SlurmNode::start_listening(const Plan& plan, const Round& round) {
  std::vector<Slot> slots = plan.slots;
  // The probes start while the checks run, unless their variables depend on the release of UCX, or the
  // checks' own probe will do. That has the modules and memory hooks of CPU workers on TCP.
  const bool needs_one_probe =
      plan.fabric == Fabric::tcp && !slots.front().gpu && distinct_addresses(slots).size() == 1;
  if (checks_ && (slots.front().keeps_to_route || needs_one_probe)) {
    const CheckResult result =
        checks_->await_checks(Deadline(std::chrono::milliseconds(step_.request.timeout) * 2 / 3));
    for (Slot& slot : slots) learn_from_checks(slot, result);
  }
  proof_.emplace(step_.probe,
                 ProofRequest{.node = task_.node,
                              .fabric = plan.fabric,
                              .slots = slots,
                              .site = step_.helper.site,
                              .inherited = task_.environment,
                              .users = step_.submitted,
                              .worker_command = task_.commands.front(),
                              .bind = step_.request.bind != Bind::off},
                 round, checks_ ? checks_->release_probe() : nullptr);
}

ProofNode SlurmNode::await_listening(const Deadline& deadline, Findings& faults) {
  return proof_->await_listening(deadline, faults);
}

NodeResult SlurmNode::try_legs(const Round& round, const ProofNode& target, const ProofNode& source) {
  return proof_->try_legs(round, target, source, step_.request.timeout);
}

void SlurmNode::dismiss_probes() {
  if (proof_) proof_->dismiss();
}

void SlurmNode::end_probes() {
  checks_.reset();
  proof_.reset();
}

std::optional<Findings> SlurmNode::write_run_folder(const StepRecord& record, const Proof& proof,
                                                    const Deadline& deadline) {
  const ChildOutput written = output_of_child(
      [&](int output) {
        return write_all(output, encode_findings(write_step_files(step_.request.run_folder, record, proof)));
      },
      deadline);
  if (written.timed_out) return std::nullopt;
  if (written.succeeded) return decode_findings(written.bytes);
  return Findings{make_finding(Code::run_folder_unusable, "the process that writes step.json has died",
                               "See in dmesg whether it ran out of memory.")};
}

std::vector<int> SlurmNode::connect_to_slurmds(const std::vector<std::string>& addresses) {
  const auto* config = static_cast<const slurm_conf_t*>(::dlsym(RTLD_DEFAULT, "slurm_conf"));
  if (config == nullptr) return std::vector<int>(addresses.size(), ENOSYS);
  std::vector<Endpoint> endpoints;
  for (const std::string& address : addresses)
    endpoints.push_back({address, static_cast<int>(config->slurmd_port)});
  return try_servers(endpoints, std::chrono::milliseconds(1500));
}

std::vector<std::string> SlurmNode::node_names() {
  if (step_.node_count == 1 || !task_.environment.contains("PMI_FD")) return {task_.node};
  std::vector<std::string> names = expand_host_list(value_of(task_.environment, "SLURM_STEP_NODELIST"));
  while (std::ssize(names) < step_.node_count) names.push_back(text("node#{}", names.size()));
  return names;
}

void SlurmNode::tell_user(const std::string& lines) {
  print_message(lines);
}

}  // namespace presto
