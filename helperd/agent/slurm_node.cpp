#include "helperd/agent/slurm_node.hpp"

#include <fcntl.h>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/model/multi_prog.hpp"
#include "common/placement/peer_routes.hpp"
#include "common/preparation/prepare.hpp"
#include "common/presto/cluster_variables.hpp"
#include "common/presto/worker_config.hpp"
#include "common/probing/gpu_surroundings.hpp"
#include "common/run_folder/step_files.hpp"
#include "common/setup/task_view.hpp"
#include "common/setup/worker_limits.hpp"
#include "common/step/rail_usage.hpp"
#include "common/system/counter_files.hpp"
#include "common/system/local_socket.hpp"
#include "common/system/messages_to_user.hpp"
#include "common/system/routes.hpp"
#include "common/worker/worker_environment.hpp"
#include "helperd/agent/background.hpp"
#include "helperd/agent/container.hpp"
#include "helperd/agent/record/enrolment.hpp"
#include "helperd/agent/roles.hpp"
#include "helperd/agent/task_prolog.hpp"

namespace presto {
namespace {

// The daemon's view is older and is not the user's, so it only adds warnings to what the user's probe saw.
Findings daemon_warnings(const NodeStep& step, const Plan& placed, const Findings& seen) {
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

StepResources resources_of(const StepDescription& step) {
  return {.core_list = step.core_list,
          .memory_bytes = static_cast<std::uint64_t>(step.memory_megabytes) << 20U,
          .asked_per_node = parse_integer(value_of(step.submitted, node_memory_variable)).value_or(0),
          .asked_per_cpu = parse_integer(value_of(step.submitted, cpu_memory_variable)).value_or(0)};
}

Environment overlaid(Environment below, const Environment& above) {
  for (const auto& [name, value] : above) below[name] = value;
  return below;
}

}  // namespace

Worker SlurmNode::worker_in(const Plan& plan, const Slot& slot) const {
  const StepDescription& described = step_.described;
  return {.id = static_cast<int>(number_in(described.worker_ids.at(static_cast<std::size_t>(slot.index)))),
          .count = static_cast<int>(described.workers),
          .node = described.node_name,
          .node_id = presto_node_id(described.node_name, slot.http_port),
          .fabric = plan.fabric,
          .slot = slot};
}

// An image's variables beat the job's. The user's UCX values and a cluster's env file are put back.
Environment SlurmNode::users_values() const {
  Environment values = step_.submitted;
  std::erase_if(values, [&](const auto& variable) {
    return !variable.first.starts_with("UCX_") && !step_.submitted.contains(env_file_prefix + variable.first);
  });
  return values;
}

// Under --multi-prog the command is the file's name, followed by its content.
std::string SlurmNode::command_of(int slot) const {
  const Message& words = tasks_.front().command;
  if (!step_.submitted.contains(multi_prog_variable) || words.size() < 2)
    return words.empty() ? "" : words[0];
  return program_of_rank(words[1], static_cast<int>(number_in(step_.described.worker_ids.at(slot))));
}

Plan SlurmNode::prepare_with(bool node_address, const Environment& user) const {
  Request request = step_.request;
  request.node_address = node_address;
  // Only the checks can tell whether the nodes share a domain.
  if (may_try_nvlink_ && request.fabric == Fabric::automatic && request.rails.empty() &&
      request.verify != Verify::off && has_imex_channel()) {
    Request over_nvlink = request;
    over_nvlink.fabric = Fabric::nvlink;
    Plan plan = presto::prepare(over_nvlink, step_.helper.inventory, grant_, step_.helper.site, user);
    plan.findings += make_finding(Code::fabric_chosen, "auto chose nvlink, as the GPUs have an IMEX channel");
    if (!plan.slots.empty()) return plan;
  }
  return presto::prepare(request, step_.helper.inventory, grant_, step_.helper.site, user);
}

Plan SlurmNode::prepare(const std::vector<std::string>& tasks, bool node_address) {
  const Environment put_back = users_values();
  std::vector<TaskView> views;
  tasks_.clear();
  for (const std::string& packed : tasks) {
    TaskDescription& task = tasks_.emplace_back(step_.container.seen_inside(unpack_task(packed)));
    task.environment = overlaid(std::move(task.environment), put_back);
    views.push_back(view_of_task(task.limits, step_.helper.inventory, task.environment));
  }
  grant_ = derive_grant(step_.helper.inventory, resources_of(step_.described), views, first_environment());
  grant_.http_ports = step_.helper.http_ports;
  // What an image has set counts only for the variables that we leave alone, and the plan tells which those
  // are.
  Environment user = first_environment();
  std::erase_if(user, [&](const auto& variable) {
    return variable.first.starts_with("UCX_") && !step_.submitted.contains(variable.first);
  });
  Plan plan = prepare_with(node_address, user);
  if (user.size() != first_environment().size() && !plan.slots.empty()) {
    user = first_environment();
    for (const auto& [name, ours] : slot_environment(plan.fabric, plan.slots[0], step_.helper.site, {}))
      user[name] = value_of(step_.submitted, name);
    plan = prepare_with(node_address, user);
  }
  coordinator_bytes_ = set_aside_coordinator_memory(plan, step_.described.node_name, step_.submitted);
  plan.findings += step_.container.check_variables(plan, step_.helper.site, step_.submitted);
  plan.findings += judge_limits(observe_worker_limits(), step_.request, plan, step_.helper.site,
                                step_.submitted, step_.described.workers);
  for (Slot& slot : plan.slots) {
    if (!step_.request.verbose) slot.why.clear();  // keeps the report small
  }
  return plan;
}

bool SlurmNode::could_take_node_address(const Plan& plan) {
  if (step_.described.nodes == 1 || plan.fabric == Fabric::off ||
      !addresses_are_defaults(step_.request, plan.fabric))
    return false;
  return takes_other_ways(prepare_with(true, step_.submitted).slots, plan.slots);
}

void SlurmNode::follow_routes(Plan& plan,
                              const std::function<std::vector<std::string>()>& addresses_of_peers) {
  std::vector<std::string> addresses = addresses_of_peers();
  std::ranges::move(distinct_addresses(plan.slots), std::back_inserter(addresses));
  routes_ = routes_to(addresses);
  presto::follow_routes(plan, *routes_, step_.helper.inventory);
}

void SlurmNode::start_set_up(const Plan& plan) {
  setups_.resize(plan.slots.size());
  setups_under_way_.clear();
  CoordinatorNote note{step_.described.workers, coordinator_bytes_};
  for (const Slot& slot : plan.slots) note.node_bytes += slot.memory_bytes;
  for (const Slot& slot : plan.slots) {
    setups_under_way_.push_back(in_background([this, note, worker = worker_in(plan, slot)] {
      WorkerSetup& setup = setups_[worker.slot.index];
      undo_setup(setup);
      setup = set_up_worker(step_.request, step_.helper.site, worker, step_.submitted);
      if (worker.slot.index != 0) return;
      setup.findings += check_container(step_.described, step_.request.run_folder);
      if (!has_error(setup.findings))
        write_coordinator_note(worker.node, note, setup.claim.folder + "/etc", step_.submitted);
    }));
  }
}

std::optional<Findings> SlurmNode::await_set_up(const Deadline& deadline) {
  Findings findings;
  for (std::size_t slot = 0; slot < setups_under_way_.size(); ++slot) {
    if (!ends_by(setups_under_way_[slot], deadline)) return std::nullopt;
    findings += setups_[slot].findings;
  }
  return findings;
}

bool SlurmNode::undo_set_up(const Deadline& deadline) {
  std::vector<std::future<void>> undoing;
  for (std::size_t slot = 0; slot < setups_under_way_.size(); ++slot) {
    undoing.push_back(in_background([this, slot, made = std::move(setups_under_way_[slot])] {
      made.wait();
      undo_setup(setups_[slot]);
    }));
  }
  setups_under_way_.clear();
  return std::ranges::all_of(undoing, [&](const auto& one) { return ends_by(one, deadline); }) &&
         !file_system_hangs_;
}

// The set-up tells of a file system that hangs.
Settings SlurmNode::config_for_probes(const Plan& plan) const {
  if (!plan.slots[0].gpu || step_.request.etc_template.empty()) return {};
  auto config = in_background([this, worker = worker_in(plan, plan.slots[0])] {
    return foreseen_config(step_.request, step_.helper.site, worker, step_.submitted);
  });
  return ends_by(config, Deadline(std::chrono::milliseconds(step_.request.timeout) / 10)) ? config.get()
                                                                                          : Settings{};
}

void SlurmNode::start_checks(const Plan& plan, bool proof_follows) {
  if (step_.request.verify == Verify::off || (plan.fabric == Fabric::off && !plan.slots[0].gpu)) return;
  config_ = config_for_probes(plan);
  Environment environment = slot_environment(plan.fabric, plan.slots[0], step_.helper.site, step_.submitted);
  environment.insert(first_environment().begin(), first_environment().end());
  checks_.emplace(step_.probe,
                  CheckRequest{.fabric = plan.fabric,
                               .slots = plan.slots,
                               .policy = step_.helper.site.ucx,
                               .worker_command = command_of(0),
                               .offer_proof = proof_follows,
                               .against_host_staging = setting_against_host_staging(
                                   plan.fabric, plan.slots[0], step_.helper.site, step_.submitted),
                               .config = config_},
                  environment);
}

NodeReport SlurmNode::finish_checks(Plan& plan, const Deadline& deadline) {
  const CheckResult result = checks_ ? checks_->await_checks(deadline) : CheckResult{};
  NodeReport report{.node = {step_.described.node_name, result.ucx_version, result.ucx_library,
                             step_.helper.inventory.instance_type},
                    .fabric = plan.fabric,
                    .shape = shape_of(plan.slots, step_.helper.inventory),
                    .findings = checks_ ? daemon_warnings(step_, plan, result.findings) : Findings{}};
  // The coordinator's node is still like the others.
  report.shape.memory_bytes += coordinator_bytes_;
  std::vector<std::string> commands;
  for (const Slot& slot : plan.slots) commands.push_back(command_of(slot.index));
  if (checks_ && plan.fabric != Fabric::off) report.findings += warn_of_unchecked_programs(commands);
  checks_.reset();
  ucx_version_ = result.ucx_version;
  report.findings += step_.container.placed_inside(result.findings);
  for (Slot& slot : plan.slots) {
    learn_from_checks(slot, result);
    report.workers.push_back(worker_in(plan, slot));
  }
  return report;
}

void SlurmNode::start_listening(const Plan& plan, const Round& round) {
  std::vector<Slot> slots = plan.slots;
  // The probes start while the checks run, unless their variables depend on what those find, or the checks'
  // own probes will do: each GPU's, or on TCP the one of CPU workers.
  const bool needs_one_probe = plan.fabric == Fabric::tcp && distinct_addresses(slots).size() == 1;
  if (checks_ && (slots.front().keeps_to_route || slots.front().gpu || needs_one_probe)) {
    const CheckResult result =
        checks_->await_checks(Deadline(std::chrono::milliseconds(step_.request.timeout) * 2 / 3));
    if (has_error(result.findings)) return;
    for (Slot& slot : slots) learn_from_checks(slot, result);
  }
  proof_.emplace(step_.probe,
                 ProofRequest{.node = step_.described.node_name,
                              .fabric = plan.fabric,
                              .slots = slots,
                              .site = step_.helper.site,
                              .inherited = first_environment(),
                              .users = step_.submitted,
                              .worker_command = command_of(0),
                              .bind = step_.request.bind != Bind::off,
                              .config = config_},
                 round, checks_ ? checks_->release_probes() : IdleProbes{});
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
  auto written =
      in_background([=, this] { return write_step_files(step_.request.run_folder, record, proof); });
  file_system_hangs_ = !ends_by(written, deadline);
  return file_system_hangs_ ? std::nullopt : std::optional(written.get());
}

// For the agent that concludes. By then only slurmstepd is left of the step, and it reads no note.
void SlurmNode::note_counters(const Plan& plan) const {
  RailUsage start{.node = step_.described.node_name, .fabric = plan.fabric};
  for (const Slot& slot : plan.slots) {
    const WorkerIntent intent = intent_of(worker_in(plan, slot));
    for (const std::string& rail : intent.rails) {
      if (!start.rails.contains(rail)) start.rails[rail] = read_rail_counters(rail);
    }
    for (const std::string& name : intent.interfaces) {
      if (!start.interfaces.contains(name)) start.interfaces[name] = read_interface_counters(name);
    }
  }
  send_with_descriptor(descriptor_of(AgentDescriptor::notes), pack({note::counters}),
                       memory_file("presto-counters", dump_json(start)).get());
}

// The checks and the routes have changed the slots since they were set up.
std::vector<Environment> SlurmNode::release_workers(const Plan& plan) {
  const Request& request = step_.request;
  const Descriptor folder(::open(request.run_folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (is_rdma(plan.fabric) || request.record) {
    note_counters(plan);
    if (folder)
      send_with_descriptor(descriptor_of(AgentDescriptor::notes), pack({note::folder}), folder.get());
  }
  const std::string links = request.record ? begin_enrolment(folder.get()) : "";
  const Environment put_back = users_values();
  std::vector<Environment> of_slots;
  for (const Slot& slot : plan.slots) {
    const Worker worker = worker_in(plan, slot);
    const WorkerSetup& setup = setups_.at(slot.index);
    const TaskDescription& task = tasks_.at(slot.index);
    mark_worker_started(setup.claim);
    Environment& variables = of_slots.emplace_back(
        overlaid(put_back, worker_environment(worker, value_of(setup.variables, "PRESTO_ETC_DIR"),
                                              step_.helper.site, step_.submitted)));
    if (!request.record) continue;
    const auto output = step_.outputs.find(slot.index);
    variables.merge(enrol_worker(
        request, worker,
        {static_cast<pid_t>(task.process), output != step_.outputs.end() ? output->second.get() : -1,
         overlaid(task.environment, variables), ucx_version_},
        links));
  }
  for (std::size_t slot = 0; slot < of_slots.size(); ++slot) {
    const Environment& on_host =
        step_.container.is_entered() ? step_.described.submitted : tasks_[slot].environment;
    of_slots[slot] = with_copies_for_prolog(step_.described, on_host, step_.container.carry(of_slots[slot]));
  }
  return of_slots;
}

void SlurmNode::tell_user(const std::string& lines) {
  print_message(lines);
}

}  // namespace presto
