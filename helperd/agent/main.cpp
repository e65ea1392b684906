// presto-agent: all that the plugin has done on a node which is more than a few system calls.
//
//   presto-agent lead SLOT                            started by a task, as the user
//   presto-agent greet|record|conclude UID GID GID... started by slurmstepd, as root
//   /proc/self/fd/N ARGUMENT...                       started by Slurm in the worker's place, after a task
//   prolog
#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/messaging/relay.hpp"
#include "common/model/plugin_settings.hpp"
#include "common/protocol/helper_client.hpp"
#include "common/system/messages_to_user.hpp"
#include "common/system/tcp_sockets.hpp"
#include "common/system/worker_exits.hpp"
#include "helperd/agent/roles.hpp"
#include "helperd/agent/task_prolog.hpp"

namespace presto {
namespace {

// All that runs as root. Afterwards the user may signal this process, but not trace it.
bool become_user(const std::vector<std::string>& ids) {
  const auto user = static_cast<uid_t>(number_in(ids.at(0)));
  const auto group = static_cast<gid_t>(number_in(ids.at(1)));
  std::vector<gid_t> groups;
  for (std::size_t i = 2; i < ids.size(); ++i) groups.push_back(static_cast<gid_t>(number_in(ids[i])));
  return ::chdir("/") == 0 && ::setgroups(groups.size(), groups.data()) == 0 &&
         ::setresgid(group, group, group) == 0 && ::setresuid(user, user, user) == 0 &&
         ::prctl(PR_SET_DUMPABLE, 0) == 0;
}

// As slurmstepd's child it would get the signals that proctrack/linuxproc sends to the workers. The kernel
// kills it when slurmstepd closes the lifeline or dies, even if it is stopped.
bool leave_slurmstepd() {
  const pid_t child = ::fork();
  if (child != 0) ::_exit(child > 0 ? 0 : 1);
  sigset_t all;
  ::sigfillset(&all);
  const int lifeline = descriptor_of(AgentDescriptor::lifeline);
  char byte = 0;
  return ::setsid() > 0 && ::sigprocmask(SIG_SETMASK, &all, nullptr) == 0 &&
         ::fcntl(lifeline, F_SETSIG, SIGKILL) == 0 && ::fcntl(lifeline, F_SETOWN, ::getpid()) == 0 &&
         ::fcntl(lifeline, F_SETFL, O_ASYNC | O_NONBLOCK) == 0 && ::read(lifeline, &byte, 1) != 0;
}

// Tells srun that this node has the plugin, and stays until every task has reached it. One that hangs before
// that is still called slurmstepd, so proctrack/linuxproc would never kill it, and Slurm would drain the
// node. It also stays for the verdict, of which it tells the daemon.
void greet(const StepDescription& step) {
  const WorkerExits tasks(descriptor_of(AgentDescriptor::exits), step.slot_count());
  const Deadline deadline(std::chrono::seconds(30));
  MessageSocket srun = call_srun(step, to_srun::greet, deadline);
  srun.limit_messages_to(std::size_t{1} << 20U);
  srun.flush(deadline);
  for (bool has_verdict = false; !has_verdict || !tasks.awaited_tasks().empty();) {
    const std::optional<Message> message = srun.receive(Deadline(std::chrono::milliseconds(50)));
    if (message && message->front() == from_srun::evidence) {
      tell_daemon(step, unpack_findings(message->at(1)));
      has_verdict = true;
      continue;
    }
    if (!message && !srun.has_ended()) continue;
    for (const pid_t task : tasks.awaited_tasks()) {
      if (task > 0) ::kill(task, SIGKILL);
    }
    return;
  }
}

int run_role(const std::vector<std::string>& words) {
  if (words.at(0).starts_with(own_descriptors) && std::getenv(first_word_variable) != nullptr)
    become_worker_after_prolog(words);
  const std::string role = words.size() > 2 ? words[1] : "";
  if (role != "lead" && role != "greet" && role != "record" && role != "conclude") {
    print_message("presto-agent is started by the Slurm plugin, and is not meant to be run by hand.\n");
    return 2;
  }
  if (role != "lead" && !(become_user({words.begin() + 2, words.end()}) && leave_slurmstepd())) return 1;
  ::prctl(PR_SET_NAME, "presto-agent");
  std::signal(SIGPIPE, SIG_IGN);
  const StepDescription step = unpack_step(whole_content(descriptor_of(AgentDescriptor::description)));
  if (role == "lead") lead(step, static_cast<int>(number_in(words[2])), {words.begin() + 3, words.end()});
  if (role == "record") record(step);
  if (role == "conclude") conclude(step);
  greet(step);
  return 0;
}

}  // namespace

MessageSocket call_srun(const StepDescription& step, const char* role, const Deadline& deadline) {
  // slurmd sets it to the address that the launch came from, to which the tasks' output goes too.
  const Endpoint srun{
      value_of(step.submitted, "SLURM_SRUN_COMM_HOST"),
      static_cast<int>(parse_integer(value_of(step.submitted, relay_port_variable)).value_or(0))};
  if (srun.port == 0) throw Refusal(other_release_than_srun());
  Descriptor socket = start_connecting(srun);
  if (const int fault = socket ? await_connection(socket, deadline) : errno; fault != 0) {
    throw Refusal(make_finding(
        Code::srun_unreachable,
        text("cannot connect to srun at {}, port {}: {}", srun.address, srun.port, describe_errno(fault)),
        "Ask the admin to let the nodes reach all of SrunPortRange on srun's host, or any port if it is not "
        "set."));
  }
  send_without_delay(socket);
  MessageSocket link(std::move(socket));
  link.send({value_of(step.submitted, relay_secret_variable)});
  link.send({role, relay_version, std::to_string(step.node), step.node_name,
             std::to_string(step.slot_count()), value_of(step.submitted, "SLURM_STEP_NODELIST")});
  return link;
}

void tell_daemon(const StepDescription& step, const Findings& findings) {
  const Deadline deadline(std::chrono::seconds(1));
  try {
    for (const Finding& finding : findings) {
      tell_of_blame(
          parse_plugin_settings(step.plugin_arguments).socket,
          {static_cast<std::uint32_t>(step.job_id), static_cast<std::uint32_t>(step.step_id), finding},
          deadline);
    }
  } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): the user has been told of a daemon that is down
  }
}

void finish_role() {
  write_all(descriptor_of(AgentDescriptor::lifeline), "\n");
  ::_exit(0);
}

}  // namespace presto

int main(int count, char** words) {
  try {
    return presto::run_role({words, words + count});
  } catch (...) {
    presto::print_findings({presto::finding_of_current_exception()});
    ::_exit(1);
  }
}
