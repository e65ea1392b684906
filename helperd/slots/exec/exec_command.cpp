// presto-slots exec: one worker with no plugin, daemon or root. Each slot's process plans the whole node for
// itself, and all come to the same plan.
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/ports.hpp"
#include "common/placement/plan_table.hpp"
#include "common/probing/probe_session.hpp"
#include "common/setup/container_command.hpp"
#include "common/setup/task_view.hpp"
#include "common/setup/worker_limits.hpp"
#include "common/setup/worker_setup.hpp"
#include "common/step/verdict.hpp"
#include "common/system/limits.hpp"
#include "common/system/messages_to_user.hpp"
#include "common/worker/worker_environment.hpp"
#include "helperd/command/command.hpp"
#include "helperd/host/ports_free.hpp"
#include "helperd/inventory/discovery.hpp"
#include "helperd/slots/exec/task_place.hpp"
#include "helperd/trial/local_plan.hpp"

namespace presto {
namespace {

// As the shell and env(1) have them.
constexpr int exit_not_executable = 126;
constexpr int exit_not_found = 127;

// With no daemon to lease from, a slot tries only every Nth block, so that N slots never want the same one.
int choose_http_port(const Request& request, const Site& site, int slot) {
  if (request.base_port) {
    const int port = *request.base_port + port_stride * slot;
    if (!bound_port_in(port)) return port;
    throw Refusal(make_finding(Code::port_busy, text("port {} or {} is in use", port, port + ucx_port_offset),
                               "Give another base with --port, or leave it out to get free ports.")
                      .for_slot(slot));
  }
  return first_free_block(site.first_port + port_stride * slot, site.last_port,
                          port_stride * request.workers);
}

// `environment` is the worker's, and takes up what the checks learn.
Findings check_own_slot(const Request& request, const Site& site, const Worker& worker,
                        const std::string& command, Environment& environment) {
  if (request.verify == Verify::off || worker.fabric == Fabric::off) return {};
  const Environment user = parse_environment(environ);
  Slot slot = worker.slot;
  ProbeSession probe(open_probe_program(),
                     {.fabric = worker.fabric,
                      .slots = {slot},
                      .policy = site.ucx,
                      .worker_command = command,
                      .against_host_staging = setting_against_host_staging(worker.fabric, slot, site, user)},
                     environment);
  const CheckResult result = probe.await_checks(Deadline(request.timeout));
  for (const auto& [name, value] : slot_environment(worker.fabric, slot, site, user)) {
    if (value_of(user, name) != value) environment.erase(name);
  }
  learn_from_checks(slot, result);
  for (const auto& [name, value] : slot_environment(worker.fabric, slot, site, user))
    environment[name] = value;
  return result.findings;
}

// Every slot's process finds the same in the plan. Under srun the first that a finding is about tells it.
Findings own_part_of(Findings of_plan, const TaskPlace& place) {
  std::erase_if(of_plan, [&](const Finding& finding) {
    if (place.is_slurm_task) return place.slot != (finding.slots.empty() ? 0 : finding.slots.front());
    return finding.severity != Severity::error && !finding.slots.empty() &&
           !finding.slots.contains(place.slot);
  });
  return of_plan;
}

void tell(const Findings& findings, const TaskPlace& place) {
  print_findings(place.is_slurm_task ? at_node(findings, place.node) : findings);
}

int become_worker(std::vector<std::string> command, const Environment& environment) {
  std::vector<std::string> entries = environment_entries(environment);
  // Slurm 25.05 starts tasks with SIGCHLD blocked, and the `wait` of a worker's script then never returns.
  sigset_t child;
  ::sigemptyset(&child);
  ::sigaddset(&child, SIGCHLD);
  ::sigprocmask(SIG_UNBLOCK, &child, nullptr);
  ::execvpe(command[0].c_str(), c_strings(command).data(), c_strings(entries).data());
  const int fault = errno;
  print_findings(
      {make_finding(Code::command_failed, text("cannot run {}: {}", command[0], describe_errno(fault)),
                    "Name a program that is on the PATH, or give its path.")});
  return fault == ENOENT ? exit_not_found : exit_not_executable;
}

int run_exec(const Invocation& invocation) {
  if (invocation.operands.empty()) {
    refuse_usage("there is no command to run",
                 "Give it last, as in exec --workers 2 --slot 0 -- presto_server.");
  }
  Environment environment = parse_environment(environ);
  const TaskPlace place = find_task_place(invocation, environment);
  Request request = as_usage(
      [&] { return with_paths_expanded(with_workers(invocation.request(), place.slots), environment); });
  if (request.verify_is_typed && request.verify >= Verify::fabric) {
    refuse_usage(
        text("--verify cannot be '{}' here, where a worker knows no other node", invocation.get("verify")),
        "Prove the fabric between two hosts with presto-slots fabric.");
  }
  if (request.record) {
    refuse_usage("--record needs the plugin, as exec leaves no process to watch the worker",
                 "Start the workers with srun --presto-record.");
  }
  const Site site = invocation.site();
  const Inventory inventory = discover_inventory();
  const TaskView view = view_of_task(observe_limits(), inventory, environment);
  const Grant grant = derive_grant(inventory, {}, {view}, environment);
  const Plan placed = local_plan(request, inventory, grant, site, environment);
  Findings findings = placed.findings;
  raise_limits();
  findings += judge_limits(observe_worker_limits(), request, placed, site, environment, place.worker_count);
  const std::string container = find_container_program(invocation.operands, environment);
  if (!container.empty() && request.verify != Verify::off) findings += forgo_checks(request, container);
  if (place.worker_count > 1)
    refuse_unreachable_addresses(findings, placed.fabric, place.worker_count > place.slots, false);
  const bool is_refused = has_error(findings);
  tell(own_part_of(std::move(findings), place), place);
  if (is_refused) return exit_finding;

  Worker worker{.id = place.worker_id,
                .count = place.worker_count,
                .node = place.node,
                .fabric = placed.fabric,
                .slot = placed.slots.at(static_cast<std::size_t>(place.slot))};
  worker.slot.http_port = choose_http_port(request, site, place.slot);
  worker.node_id = presto_node_id(worker.node, worker.slot.http_port);

  const WorkerSetup setup = set_up_worker(request, site, worker, environment);
  findings = setup.findings;
  if (request.bind != Bind::off)
    findings += bind_to(place.slot, worker.slot.cpus, worker.slot.numa_nodes, view.allowed_memory_nodes);
  for (const auto& [name, value] : setup.variables) environment[name] = value;
  if (!has_error(findings))
    findings += check_own_slot(request, site, worker, invocation.operands[0], environment);
  if (!container.empty()) environment.merge(copies_for_apptainer(setup.variables));
  tell(findings, place);
  if (request.verbose) print_message(render_placement({worker}));
  if (!has_error(findings)) mark_worker_started(setup.claim);
  const int exit_code = has_error(findings) ? exit_finding : become_worker(invocation.operands, environment);
  undo_setup(setup);
  return exit_code;
}

const CommandRegistration exec_registration({
    .name = "exec",
    .summary = "Check, bind and become one worker, with no plugin, daemon or root.",
    .request_options = all_request_options(),
    .arguments = {{"slot", "K",
                   "Which of the node's workers this is, from 0 (under srun: the local task id)."},
                  {"config", "FILE", "The site's settings (default: the installed helperd.toml)."}},
    .operands = Argument{"COMMAND", "", "The worker's command line, after --."},
    .run = run_exec,
});

}  // namespace
}  // namespace presto
