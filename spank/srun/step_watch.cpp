#include "spank/srun/step_watch.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <span>

#include "common/messaging/step_description.hpp"
#include "common/messaging/task_loop.hpp"
#include "common/system/messages_to_user.hpp"
#include "spank/background_thread.hpp"
#include "spank/slurm_api.hpp"
#include "spank/srun/host_list.hpp"
#include "spank/srun/relay_sockets.hpp"

namespace presto {
namespace {

// An entry of the table that srun keeps for debuggers. Its pid is 0 until the node has answered the launch,
// and negative if the task failed before its fork, as on an output file that cannot be opened.
struct DebuggedTask {
  char* host_name;
  char* executable_name;
  int pid;
};

// Empty until the launch. Nothing if this Slurm does not export it.
std::optional<std::span<const DebuggedTask>> debugged_tasks() {
  static const auto* table = static_cast<DebuggedTask* const*>(::dlsym(RTLD_DEFAULT, "MPIR_proctable"));
  static const auto* size = static_cast<const int*>(::dlsym(RTLD_DEFAULT, "MPIR_proctable_size"));
  if (table == nullptr || size == nullptr) return std::nullopt;
  return std::span<const DebuggedTask>(*table, *table != nullptr ? static_cast<std::size_t>(*size) : 0);
}

class StepWatch : private RelayHost {
 public:
  StepWatch(std::uint32_t job_id, std::uint32_t step_id, const RelayedStep& step)
      : job_id_(job_id), step_id_(step_id), sockets_(step.nodes), relay_(step, *this) {}

  void start();
  int finish(int status, bool has_io_files);

 private:
  void send(int peer, const SharedFrame& frame) override { sockets_.send(peer, frame); }
  void tell_user(const std::string& lines) override {
    unprinted_ += lines;
    print_what_fits();
  }
  // srun takes this as the order to kill the step, and then waits no longer than Slurm's KillWait.
  void end_step() override { ::kill(::getpid(), SIGTERM); }
  bool all_tasks_forked() override;
  std::set<std::string> nodes_with_tasks() override;
  std::vector<std::string> node_names(const std::string& host_list) override;
  bool job_is_suspended() override;
  slurm_step_id_t id_of_step() const;
  void print_what_fits();

  std::uint32_t job_id_;
  std::uint32_t step_id_;
  RelaySockets sockets_;
  Relay relay_;
  std::string unprinted_;
  std::thread thread_;
  std::atomic<bool> srun_exits_ = false;
  std::size_t first_unanswered_ = 0;
  // For srun's exit, by when it has freed its table. A step may be over before either was seen.
  bool all_answered_ = false;
  bool some_launch_failed_ = false;
};

StepWatch* step_watch = nullptr;  // never freed: it is used at exit, when static objects may be gone

// A pager or a paused terminal must not hold up the rounds.
void StepWatch::print_what_fits() {
  while (!unprinted_.empty() && wait_until_ready(STDERR_FILENO, POLLOUT, Deadline({}))) {
    const std::size_t size = std::min<std::size_t>(unprinted_.rfind('\n', PIPE_BUF - 1), PIPE_BUF - 1) + 1;
    print_message(std::string_view(unprinted_).substr(0, size));
    unprinted_.erase(0, size);
  }
}

bool StepWatch::all_tasks_forked() {
  const auto tasks = debugged_tasks();
  if (!tasks) return true;
  // This is asked after each node's first message, so it must not read the whole table every time.
  if (!relay_.has_heard_a_node())
    some_launch_failed_ |= std::ranges::any_of(*tasks, [](const DebuggedTask& task) { return task.pid < 0; });
  while (first_unanswered_ < tasks->size() && (*tasks)[first_unanswered_].pid != 0) ++first_unanswered_;
  all_answered_ = !tasks->empty() && first_unanswered_ == tasks->size();
  return all_answered_;
}

std::set<std::string> StepWatch::nodes_with_tasks() {
  std::set<std::string> nodes;
  const std::span<const DebuggedTask> tasks = debugged_tasks().value_or(std::span<const DebuggedTask>());
  for (const DebuggedTask& task : tasks) {
    if (task.pid != 0) nodes.insert(or_empty(task.host_name));
  }
  return nodes;
}

slurm_step_id_t StepWatch::id_of_step() const {
#ifdef SLURM_STEP_ID_INITIALIZER
  slurm_step_id_t id = SLURM_STEP_ID_INITIALIZER;
#else
  slurm_step_id_t id{};
#endif
  id.job_id = job_id_;
  id.step_id = step_id_;
  id.step_het_comp = NO_VAL;
  return id;
}

// srun's variables do not have the list, or have an outer step's.
std::vector<std::string> StepWatch::node_names(const std::string& host_list) {
  if (!host_list.empty()) return expand_host_list(host_list);
  slurm_step_id_t id = id_of_step();
  const SlurmAnswer<slurm_step_layout_t> layout(slurm_job_step_layout_get(&id), slurm_job_step_layout_free);
  return expand_host_list(layout ? or_empty(layout->node_list) : "");
}

bool StepWatch::job_is_suspended() {
  // Later releases take the whole id.
  const auto load = [&](auto job, job_info_msg_t** into) {
    if constexpr (requires { slurm_load_job(into, job, 0); }) {
      return slurm_load_job(into, job, 0);
    } else {
      return slurm_load_job(into, job.job_id, 0);
    }
  };
  job_info_msg_t* loaded = nullptr;
  if (load(id_of_step(), &loaded) != SLURM_SUCCESS) return false;
  const SlurmAnswer<job_info_msg_t> jobs(loaded, slurm_free_job_info_msg);
  return jobs->record_count > 0 && (jobs->job_array[0].job_state & JOB_STATE_BASE) == JOB_SUSPENDED;
}

void StepWatch::start() {
  ::setenv(relay_port_variable, std::to_string(sockets_.port()).c_str(), 1);
  ::setenv(relay_secret_variable, sockets_.secret().c_str(), 1);
  thread_ = background_thread([this] {
    // Often at first, so as to see the start of a step that is soon over.
    for (int pause = 4; !srun_exits_; pause = std::min(pause + 1, longest_sleep_milliseconds)) {
      sockets_.serve(relay_, pause);
      if (!srun_exits_) relay_.settle();
      print_what_fits();
    }
  });
}

int StepWatch::finish(int status, bool has_io_files) {
  srun_exits_ = true;
  sockets_.interrupt();
  if (thread_.joinable()) thread_.join();
  sockets_.serve(relay_, 0);
  relay_.finish();
  print_message(unprinted_);
  // Where the tasks never ran, Slurm has said why. On 22.05 srun's status is 0 after a launch that failed.
  const bool was_killed = status > 128 || status == static_cast<int>(Outcome::cut_off);
  const bool workers_ran =
      all_answered_ ? !some_launch_failed_ : status == 0 && !some_launch_failed_ && !has_io_files;
  if (!relay_.has_heard_a_node() && !relay_.has_ended_step() && workers_ran && !was_killed) {
    print_findings({absent_plugin(error_unless(status != 0),
                                  "the step ended with no word from the plugin on any node")});
  }
  return status == 0 && !relay_.has_started_workers() ? 1 : status;
}

}  // namespace

void watch_step(std::uint32_t job_id, std::uint32_t step_id, const RelayedStep& step) {
  step_watch = new StepWatch(job_id, step_id, step);
  step_watch->start();
}

int finish_watch(int status, bool has_io_files) {
  return step_watch != nullptr ? step_watch->finish(status, has_io_files) : status;
}

}  // namespace presto
