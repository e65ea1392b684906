#include "spank/node/after_run.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>
#include <thread>

#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/protocol/local_socket.hpp"
#include "common/run_folder/run_folder.hpp"
#include "common/step/rail_usage.hpp"
#include "common/system/counter_files.hpp"
#include "common/system/messages_to_user.hpp"
#include "spank/node/spank_items.hpp"
#include "spank/record/job_user.hpp"
#include "spank/record/record_conclusion.hpp"
#include "spank/record/recording.hpp"

namespace presto {
namespace {

constexpr std::chrono::seconds after_run_patience{5};
// The last node reads every node's record.
constexpr std::chrono::seconds recorded_after_run_patience{15};
constexpr int counters_file_version = 1;

// The nodes can no longer talk. The first to leave its warning in the run folder gives it; without a run
// folder only the first node warns.
bool is_first_to_warn(const Step& step, const Descriptor& folder, const Findings& warning) {
  if (!folder) return step.node_index == 0;
  return write_whole_file(folder.get(), "rail-idle.txt", render_findings(warning), IfPresent::fail) ||
         errno != EEXIST;
}

RailUsage usage_since(RailUsage start) {
  for (auto& [rail, counters] : start.rails) counters = read_rail_counters(rail) - counters;
  for (auto& [name, counters] : start.interfaces) counters = read_interface_counters(name) - counters;
  return start;
}

void save_rail_usage(const Descriptor& folder, const RailUsage& moved) {
  Json file{{"version", counters_file_version}};
  file.update(Json(moved));
  const std::string name = text("counters-{}.json", moved.node);
  if (write_whole_file(folder.get(), name, dump_json(file, 2) + '\n', IfPresent::replace)) return;
  print_findings({make_finding(Code::counters_not_saved,
                               text("cannot write {} to the run folder: {}", name, describe_errno(errno)),
                               "Keep the run folder in place and writable until the step has ended.")});
}

void conclude_node(const Step& step) {
  std::string note;
  Descriptor folder;
  while (receive_with_descriptor(step.after_run_receiver.get(), note, folder) > 0) {
  }
  std::this_thread::sleep_for(counter_lag);
  const RailUsage moved = usage_since(parse_json(note).get<RailUsage>());
  if (folder && is_rdma(moved.fabric)) save_rail_usage(folder, moved);
  if (const Recorder* recorder = step_recorder()) {
    const RecordConclusion conclusion =
        conclude_record(*recorder, folder.get(), moved.node, record_end_mark(step.job_id, step.step_id));
    print_findings(conclusion.findings);
    if (conclusion.explains_counters) return;
  }
  const Findings warning =
      step.node_count > 1 && !step.mailboxes.any_failed() ? find_idle_rails(moved) : Findings{};
  if (!warning.empty() && is_first_to_warn(step, folder, warning)) print_findings(warning);
}

// A child that hangs in a file system is killed and left for slurmstepd to reap.
void await_child(pid_t child) {
  const Deadline deadline(step_recorder() != nullptr ? recorded_after_run_patience : after_run_patience);
  while (::waitpid(child, nullptr, WNOHANG) == 0) {
    if (deadline.passed()) {
      ::kill(child, SIGKILL);
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

}  // namespace

void open_after_run_channel(Step& step) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "socketpair");
  }
  step.after_run_sender.reset(ends[0]);
  step.after_run_receiver.reset(ends[1]);
}

void leave_after_run_note(const Task& leader, const NodeReport& report) {
  if (!is_rdma(report.fabric) && !leader.step.request.record) return;
  RailUsage start{.node = leader.node, .fabric = report.fabric};
  for (const Worker& worker : report.workers) {
    const WorkerIntent intent = intent_of(worker);
    for (const std::string& rail : intent.rails) {
      if (!start.rails.contains(rail)) start.rails[rail] = read_rail_counters(rail);
    }
    for (const std::string& name : intent.interfaces) {
      if (!start.interfaces.contains(name)) start.interfaces[name] = read_interface_counters(name);
    }
  }
  // As a descriptor, because in a container the path is not the node's.
  const Descriptor folder(::open(leader.step.request.run_folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  send_with_descriptor(leader.step.after_run_sender.get(), dump_json(start), folder.get());
}

void note_task_exit(spank_t spank, Step& step) {
  const int status = spank_item<int>(spank, S_TASK_EXIT_STATUS);
  const Recorder* recorder = step_recorder();
  if (recorder != nullptr) recorder->note_exit(spank_item<int>(spank, S_TASK_ID), status);
  const bool failed = worker_failed(status, !step.start_up.passed());
  if (step.mailboxes.count_exit(failed) != step.slot_count()) return;
  if (recorder != nullptr) recorder->ask_to_finish();
  // Before srun learns of the end, so that the next step finds the ports free.
  step.helper.lease.reset();
  const Descriptor& notes = step.after_run_receiver;
  if (!notes || !wait_until_ready(notes.get(), POLLIN, Deadline({}))) return;
  const pid_t child = ::fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child > 0) return await_child(child);
  try {
    if (become_user(spank)) conclude_node(step);
  } catch (...) {  // NOLINT(bugprone-empty-catch): whatever happens, this child must not return into Slurm
  }
  ::_exit(0);
}

}  // namespace presto
