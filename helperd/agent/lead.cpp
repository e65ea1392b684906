#include <malloc.h>
#include <poll.h>
#include <unistd.h>

#include <map>
#include <thread>

#include "common/base/strings.hpp"
#include "common/launch/leader.hpp"
#include "common/messaging/relay.hpp"
#include "common/model/plugin_settings.hpp"
#include "common/presto/cluster_variables.hpp"
#include "common/step/verdict.hpp"
#include "common/system/limits.hpp"
#include "common/system/local_socket.hpp"
#include "common/system/messages_to_user.hpp"
#include "common/system/suspension.hpp"
#include "helperd/agent/roles.hpp"
#include "helperd/agent/slurm_node.hpp"
#include "helperd/agent/task_prolog.hpp"

namespace presto {
namespace {

using namespace std::chrono_literals;

// srun kills the rest of the step when a task fails, and then prints a line for each node that it hit.
constexpr std::chrono::milliseconds time_to_withdraw{150};

// Each task sends its own socket through the door, so no path is needed, and it works in a container.
class DoorMail : public TaskMail {
 public:
  explicit DoorMail(std::map<int, Descriptor>& outputs) : outputs_(outputs) {}

  void post(int slot, const Message& order) override {
    if (const auto link = links_.find(slot); link != links_.end()) link->second.send(order);
  }

  std::optional<Message> await(int slot, const Deadline& deadline) override {
    const int door = descriptor_of(AgentDescriptor::door);
    while (!links_.contains(slot)) {
      if (!wait_until_ready(door, POLLIN, deadline) || !admit(door)) return std::nullopt;
    }
    std::optional<Message> answer = links_.at(slot).receive(deadline);
    if (!answer) wait_until_ready(-1, 0, deadline);
    return answer;
  }

 private:
  bool admit(int door) {
    std::string bytes;
    Descriptor passed;
    if (receive_with_descriptor(door, bytes, passed) <= 0) return false;
    const Message sent = unpack(bytes);
    const auto slot = static_cast<int>(number_in(sent.at(1)));
    if (sent[0] == packet::output) {
      outputs_[slot] = std::move(passed);
    } else {
      links_.try_emplace(slot, std::move(passed));
    }
    return true;
  }

  std::map<int, Descriptor>& outputs_;
  std::map<int, MessageSocket> links_;
};

Request request_for_tasks(const Request& request, int tasks) {
  if (request.workers == 0 || request.workers == tasks) return with_workers(request, tasks);
  throw Refusal(make_finding(Code::task_count,
                             text("Slurm starts {} here, where --presto-workers asks for {}",
                                  counted(static_cast<std::size_t>(tasks), "task"), request.workers),
                             "Leave out the options that set or spread tasks, such as --ntasks, "
                             "--ntasks-per-gpu and --distribution."));
}

// Under --export=NONE the tasks have no HOME.
Environment variables_for_paths(Environment variables) {
  if (variables.contains(home_variable)) variables["HOME"] = variables[home_variable];
  return variables;
}

// A fault is kept for the verdict. slurmstepd has met the first of them already.
Findings read_step(NodeStep& step) {
  const StepDescription& described = step.described;
  Findings findings = described.findings;
  step.submitted = env_file_variables(described.submitted);
  step.submitted.insert(described.submitted.begin(), described.submitted.end());
  try {
    step.request =
        parse_request(described.options, parse_plugin_settings(described.plugin_arguments).defaults);
    step.request = with_paths_expanded(request_for_tasks(step.request, described.slot_count()),
                                       variables_for_paths(step.submitted));
    if (has_error(findings)) return findings;
    step.helper = parse_launch_answer(described.daemon_answer,
                                      {.slots = described.slot_count(), .base_port = step.request.base_port});
  } catch (...) {
    findings += finding_of_current_exception();
  }
  return merge_findings(std::move(findings));
}

// Most often no node can reach srun, and the first one's failure ends the others before they speak.
MessageSocket reach_srun(const NodeStep& step) {
  try {
    return call_srun(step.described, to_srun::lead,
                     Deadline(std::chrono::milliseconds(step.request.timeout) / 2));
  } catch (const Refusal& refusal) {
    if (step.described.node != 0) std::this_thread::sleep_for(2s);
    print_findings(at_node({refusal.finding()}, step.described.node_name));
    ::_exit(static_cast<int>(Outcome::cut_off));
  }
}

}  // namespace

void lead(const StepDescription& step, int parent_slot, const std::vector<std::string>& handed) {
  pause_deadlines_while_stopped();
  // An arena for each thread would use up a limited address space.
  ::mallopt(M_ARENA_MAX, 1);
  anticipate_limits(step.submitted,
                    static_cast<std::uint64_t>(step.memory_megabytes * step.vsize_percent << 20U) / 100);
  NodeStep own{.described = step,
               .probe = {step.probe_path, Descriptor(descriptor_of(AgentDescriptor::probe))}};
  Findings findings = read_step(own);
  if (!handed.empty()) {
    own.container.arrive(step, handed, own.request, own.submitted);
  } else if (!has_error(findings)) {
    findings += own.container.enter(step, parent_slot, own.request, own.submitted);
  }
  findings += check_task_prolog(step);
  const LaunchPlace place{.request = own.request,
                          .header = {.job_id = static_cast<std::uint32_t>(step.job_id),
                                     .step_id = static_cast<std::uint32_t>(step.step_id),
                                     .slurm_version = step.slurm_version},
                          .node_name = step.node_name,
                          .node = static_cast<int>(step.node),
                          .nodes = static_cast<int>(step.nodes),
                          .slots = step.slot_count(),
                          .findings = std::move(findings),
                          .is_late = parent_slot != 0,
                          .is_redirected = step.submitted.contains(redirected_variable)};
  MessageSocket srun = reach_srun(own);
  DoorMail mail(own.outputs);
  SlurmNode node(own);
  const Outcome outcome = lead_node(place, srun, mail, node);
  srun.flush(Deadline(1s));
  if (outcome == Outcome::fail) std::this_thread::sleep_for(time_to_withdraw);
  ::_exit(static_cast<int>(outcome));
}

}  // namespace presto
