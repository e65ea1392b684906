#include "spank/root/step.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <system_error>

#include "common/base/strings.hpp"
#include "common/protocol/helper_client.hpp"
#include "common/system/files.hpp"
#include "common/system/installation.hpp"
#include "common/system/local_socket.hpp"
#include "common/system/spawn.hpp"
#include "spank/given_options.hpp"
#include "spank/listing.hpp"
#include "spank/root/log_pump.hpp"

namespace presto {
namespace {

// So that a hung daemon is named within 5 s of the srun.
constexpr std::chrono::seconds daemon_patience{3};
constexpr std::chrono::seconds greeter_patience{1};
constexpr std::chrono::seconds recorder_patience{5};
constexpr std::chrono::seconds conclusion_patience{25};  // a little more than the agent's own deadlines

std::string* image_asked_for = nullptr;  // never freed, like the step

StepDescription describe_step(spank_t spank, const std::vector<std::string>& plugin_arguments) {
  const auto number = [&](spank_item_t item) { return spank_item<std::uint32_t>(spank, item); };
  StepDescription step{
      .job_id = number(S_JOB_ID),
      .step_id = number(S_JOB_STEPID),
      .node = number(S_JOB_NODEID),
      .nodes = number(S_JOB_NNODES),
      .workers = number(S_JOB_TOTAL_TASK_COUNT),
      .memory_megabytes = static_cast<std::int64_t>(spank_item<std::uint64_t>(spank, S_STEP_ALLOC_MEM)),
      .node_name = or_empty(std::getenv("SLURMD_NODENAME")),
      .slurm_version = or_empty(spank_item<char*>(spank, S_SLURM_VERSION)),
      .core_list = or_empty(spank_item<char*>(spank, S_STEP_ALLOC_CORES)),
      .container_image = image_asked_for != nullptr ? *image_asked_for : "",
      .host_root = identify_root(),
      .host_mounts = read_file("/proc/self/mountinfo", std::size_t{16} << 20U).value_or(""),
      .probe_path = installed_probe_path(),
      .plugin_arguments = plugin_arguments,
      .options = given_values(),
      .submitted = job_environment(spank)};
  for (std::uint32_t task = 0; task < number(S_JOB_LOCAL_TASK_COUNT); ++task)
    step.worker_ids.push_back(
        std::to_string(spank_item<std::uint32_t>(spank, S_JOB_LOCAL_TO_GLOBAL_ID, task)));
  int count = 0;
  char** words = nullptr;
  expect_spank_success(spank_get_item(spank, S_JOB_ARGV, &count, &words), "tell the command");
  for (int word = 0; word < count; ++word) step.command.push_back(or_empty(words[word]));
  // slurmstepd's own settings, by which it will start the tasks.
  const slurm_conf_t* slurm = loaded_config();
  step.vsize_percent = slurm != nullptr ? slurm->vsize_factor : 0;
  step.has_task_prolog =
      slurm == nullptr || slurm->task_prolog != nullptr || step.submitted.contains(task_prolog_variable) ? 1
                                                                                                         : 0;
  for (const auto& [name, value] : step.submitted) {
    if (name.starts_with(srun_variable_prefix)) spank_unsetenv(spank, name.c_str());
  }
  if (listing_count() > 1) {
    step.findings += make_finding(
        Code::plugin_listed_twice, Severity::warning,
        text("plugstack.conf lists the plugin {} times, and only the first line counts", listing_count()),
        "Ask the admin to keep one line. presto-slots doctor shows where they are.");
  }
  return step;
}

void lease_ports(spank_t spank, Step& step) {
  StepDescription& description = step.description;
  const PluginSettings settings = parse_plugin_settings(description.plugin_arguments);
  const Request request = given_request(settings);
  step.timeout = request.timeout;
  RawAnswer answer = ask_for_launch(settings.socket,
                                    {.job_id = static_cast<std::uint32_t>(description.job_id),
                                     .step_id = static_cast<std::uint32_t>(description.step_id),
                                     .user_id = spank_item<uid_t>(spank, S_JOB_UID),
                                     .slots = description.slot_count(),
                                     .base_port = request.base_port},
                                    Deadline(daemon_patience));
  description.daemon_answer = std::move(answer.bytes);
  step.lease = std::move(answer.attached);
  step.is_recorded = request.record;
}

// It is executed as root and becomes the user at once, so that the user can never trace a process that is
// outside the job's limits. Gives its lifeline.
Descriptor start_host_agent(spank_t spank, const Step& step, const char* role, AgentDescriptors given) {
  gid_t* groups = nullptr;
  int count = 0;
  expect_spank_success(spank_get_item(spank, S_JOB_SUPPLEMENTARY_GIDS, &groups, &count), "tell the groups");
  std::vector<std::string> words{step.agent_path, role, std::to_string(spank_item<uid_t>(spank, S_JOB_UID)),
                                 std::to_string(spank_item<gid_t>(spank, S_JOB_GID))};
  for (int group = 0; group < count; ++group) words.push_back(std::to_string(groups[group]));
  auto [ours, its] = socket_pair(SOCK_STREAM);
  given[AgentDescriptor::description] = step.packed_description.get();
  given[AgentDescriptor::lifeline] = its.get();
  try {
    spawn({.words = std::move(words), .descriptors = agent_descriptors(given), .program = step.agent.get()});
  } catch (const std::system_error& fault) {
    throw agent_cannot_run(step, fault);
  }
  return std::move(ours);
}

// By shutdown(), since under contain_spank a hook has only copies of slurmstepd's descriptors.
void end_host_agent(const Descriptor& lifeline, std::chrono::seconds patience) {
  if (!lifeline) return;
  wait_until_ready(lifeline.get(), POLLIN, Deadline(patience));
  ::shutdown(lifeline.get(), SHUT_RDWR);
}

std::pair<Descriptor, Descriptor> roomy_socket_pair() {
  std::pair<Descriptor, Descriptor> ends = socket_pair(SOCK_SEQPACKET);
  const int bytes = 8 << 20;
  ::setsockopt(ends.first.get(), SOL_SOCKET, SO_SNDBUFFORCE, &bytes, sizeof bytes);
  return ends;
}

// A task's output that no leader has taken would keep the step from ending. Read like this, it is closed.
void close_door(const Descriptor& door) {
  ::shutdown(door.get(), SHUT_RD);
  for (char byte = 0; ::recv(door.get(), &byte, 1, MSG_DONTWAIT) > 0;) {
  }
}

void start_recorder(spank_t spank, Step& step) {
  auto [ours, its] = roomy_socket_pair();
  step.recorder = std::move(ours);
  step.record = memory_file("presto-record");
  step.terminals = roomy_socket_pair();
  step.recorder_lifeline = start_host_agent(spank, step, "record",
                                            {{AgentDescriptor::recorder, its.get()},
                                             {AgentDescriptor::exits, step.exits_memory.get()},
                                             {AgentDescriptor::record, step.record.get()}});
  pump_logs(step.terminals.second.get(), step.recorder.get(), *step.exits, step.description.slot_count());
}

}  // namespace

std::vector<int> agent_descriptors(const AgentDescriptors& given, int error_output) {
  std::vector<int> numbers(static_cast<std::size_t>(AgentDescriptor::count), -1);
  numbers[STDERR_FILENO] = error_output;
  for (const auto& [place, number] : given) numbers[static_cast<std::size_t>(place)] = number;
  return numbers;
}

Refusal agent_cannot_run(const Step& step, const std::exception& fault) {
  Finding finding =
      make_finding(Code::agent_cannot_run, text("cannot run {}: {}", step.agent_path, fault.what()),
                   "Ask the admin to run presto-slots doctor on the node.");
  finding.nodes = {step.description.node_name};
  return Refusal(std::move(finding));
}

void note_container_option(spank_t spank) {
  for (const auto& [name, value] : job_environment(spank)) {
    if (!name.starts_with("_SLURM_SPANK_OPTION_")) continue;
    if (name.ends_with("_container_image") ||
        (name.ends_with("_container_name") && image_asked_for == nullptr))
      image_asked_for = new std::string(value);
  }
}

bool is_ordinary_step(spank_t spank) noexcept {
  std::uint32_t id = 0;
  return spank_get_item(spank, S_JOB_STEPID, &id) == ESPANK_SUCCESS && id <= SLURM_MAX_NORMAL_STEP_ID;
}

std::unique_ptr<Step> prepare_step(spank_t spank, const std::vector<std::string>& plugin_arguments) {
  auto step = std::make_unique<Step>(Step{.description = describe_step(spank, plugin_arguments),
                                          .timeout = Request{}.timeout,
                                          .agent_path = installed_agent_path()});
  try {
    lease_ports(spank, *step);
  } catch (...) {
    step->description.findings += finding_of_current_exception();
  }
  step->packed_description = memory_file("presto-step", pack_step(step->description));
  ::fcntl(step->packed_description.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK);
  step->agent.reset(::open(step->agent_path.c_str(), O_PATH | O_CLOEXEC));
  step->probe.reset(::open(step->description.probe_path.c_str(), O_PATH | O_CLOEXEC));
  step->leadership.reset(::eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK));
  step->door = roomy_socket_pair();
  step->notes = socket_pair(SOCK_SEQPACKET);
  step->exits_memory = WorkerExits::make_memory(step->description.slot_count());
  step->exits.emplace(step->exits_memory.get(), step->description.slot_count());
  step->greeter_lifeline =
      start_host_agent(spank, *step, "greet", {{AgentDescriptor::exits, step->exits_memory.get()}});
  if (step->is_recorded) start_recorder(spank, *step);
  return step;
}

void note_task_exit(spank_t spank, Step& step) {
  const bool is_last =
      step.exits->note_exit(spank_item<int>(spank, S_TASK_ID), spank_item<int>(spank, S_TASK_EXIT_STATUS));
  if (step.is_recorded) send_with_descriptor(step.recorder.get(), pack({packet::exit}), -1);
  if (!is_last) return;
  // Before srun learns of the end, so that the next step finds the ports free.
  step.lease.reset();
  // It may still be telling the daemon why the step was refused.
  end_host_agent(step.greeter_lifeline, greeter_patience);
  close_door(step.door.second);
  // The recorder holds the tasks' output open, and the step cannot end before that is closed.
  if (step.is_recorded) ::shutdown(step.terminals.first.get(), SHUT_WR);
  end_host_agent(step.recorder_lifeline, recorder_patience);
  if (!wait_until_ready(step.notes.second.get(), POLLIN, Deadline({}))) return;
  end_host_agent(start_host_agent(spank, step, "conclude",
                                  {{AgentDescriptor::notes, step.notes.second.get()},
                                   {AgentDescriptor::exits, step.exits_memory.get()},
                                   {AgentDescriptor::record, step.record.get()}}),
                 conclusion_patience);
}

}  // namespace presto
