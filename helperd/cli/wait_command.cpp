#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <thread>

#include "common/base/environment.hpp"
#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/ports.hpp"
#include "common/presto/properties.hpp"
#include "common/presto/template_files.hpp"
#include "common/run_folder/run_folder.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/files.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/cli/command.hpp"
#include "helperd/cli/readiness.hpp"
#include "helperd/cli/step_liveness.hpp"

namespace presto {
namespace {

using Milliseconds = std::chrono::milliseconds;

constexpr int default_wait_seconds = 600;
constexpr int max_wait_seconds = 7 * 24 * 3600;
constexpr Milliseconds wait_tick{100};
constexpr Milliseconds shortest_look{500};
constexpr Milliseconds old_refusal_grace{3000};

// One line that rewrites itself, on a terminal only, and is gone before anything else is printed.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { show(""); }

  void show(const std::string& words) {
    if (words == shown_ || ::isatty(STDERR_FILENO) == 0) return;
    shown_ = words;
    write_all(STDERR_FILENO, "\r\x1b[K" + (words.empty() ? "" : "presto: " + words));
  }

 private:
  std::string shown_;
};

std::vector<WatchedProcess> watched_processes(const Invocation& invocation) {
  std::vector<WatchedProcess> processes;
  for (const std::string& word : split(invocation.get("pid"), ',')) {
    const std::size_t equals = word.rfind('=');
    const bool is_named = equals != std::string::npos;
    const std::int64_t number = parse_integer(is_named ? word.substr(equals + 1) : word).value_or(0);
    if (number < 1 || number > INT_MAX) {
      refuse_usage(text("--pid cannot be '{}'", invocation.get("pid")),
                   "Give process ids, each as PID or NAME=PID, with commas between.");
    }
    processes.push_back({static_cast<pid_t>(number), is_named ? word.substr(0, equals) : ""});
  }
  return processes;
}

// Listing, unlike stat, makes NFS look again for a name that it has found absent.
bool holds_file(const std::string& folder, std::string_view name) {
  const std::vector<std::string> names = list_folder(folder);
  return std::binary_search(names.begin(), names.end(), name);
}

void check_could_be_run_folder(const std::string& folder) {
  struct stat status {};
  const bool is_there = ::stat(folder.c_str(), &status) == 0;
  if (is_there && S_ISDIR(status.st_mode) && ::access(folder.c_str(), R_OK | X_OK) == 0) return;
  const int fault = is_there && !S_ISDIR(status.st_mode) ? ENOTDIR : errno;
  if (fault == ENOENT) return;
  throw Refusal(make_finding(Code::step_file_invalid,
                             text("cannot look into {}: {}", folder, describe_errno(fault)),
                             "Name the folder that the step's --presto-dir named."));
}

// Nothing while the file is absent. A step that is accepted may take it away at any moment.
std::optional<StepRecord> refusal_in(const std::string& folder) {
  try {
    return read_step_file(text("{}/{}", folder, refusal_file_name));
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

// The step's record. If it will not come, a record whose findings say why.
StepRecord await_step_file(const std::string& folder, const std::vector<WatchedProcess>& processes,
                           const Deadline& deadline) {
  ProgressLine progress;
  const auto earlier = refusal_in(folder);
  const Deadline grace(old_refusal_grace);
  const std::string own_job = value_of(parse_environment(environ), "SLURM_JOB_ID");
  for (;; std::this_thread::sleep_for(wait_tick)) {
    check_could_be_run_folder(folder);
    const auto ended = ended_process(processes);
    if (holds_file(folder, step_file_name)) return read_step_file(text("{}/{}", folder, step_file_name));
    if (const auto refusal = refusal_in(folder)) {
      // A refusal that was there first may be the last try's, while this one is still being checked.
      const bool is_earlier =
          earlier && earlier->job_id == refusal->job_id && earlier->step_id == refusal->step_id;
      const bool expects_another = !processes.empty() || !grace.passed() ||
                                   (!own_job.empty() && own_job != std::to_string(refusal->job_id));
      if (!is_earlier || !expects_another || ended || deadline.passed()) return *refusal;
    }
    if (ended) return {.findings = {*ended}};
    if (deadline.passed()) break;
    progress.show("waiting for the step to start");
  }
  return {.findings = {make_finding(
              Code::step_not_started,
              text("no step has written {}/{} in {:g} s", folder, step_file_name, deadline.allowed_seconds()),
              "See what srun printed, and that it has this --presto-dir on a file system that is shared with "
              "this "
              "host. If its workers run, the plugin did not act: run presto-slots doctor on their nodes.")}};
}

std::vector<AwaitedWorker> awaited_workers(const StepRecord& record) {
  const bool has_ucx = record.fabric != Fabric::off && record.engine == Engine::native;
  std::vector<AwaitedWorker> workers;
  workers.reserve(record.workers.size());
  for (const Worker& worker : record.workers) {
    const int port = worker.slot.http_port;
    workers.push_back(
        {worker.id, worker.node, worker.slot.address, port, has_ucx ? port + ucx_port_offset : 0});
  }
  return workers;
}

// Without --presto-coordinator, the template may have named one.
std::string coordinator_of(const StepRecord& record, const std::string& folder) {
  if (!record.coordinator.empty()) return record.coordinator;
  const auto config = read_file(folder + "/worker-0/etc/config.properties", max_template_bytes);
  std::string uri =
      parse_properties(config.value_or(""), record.engine, "").get("discovery.uri").value_or("");
  std::erase(uri, '\\');
  return uri;
}

Findings await_workers(Readiness& readiness, const StepRecord& record,
                       const std::vector<WatchedProcess>& processes, const Deadline& deadline) {
  ProgressLine progress;
  StepLiveness step(record);
  // The ports of a step that is over may be another's by now.
  if (const auto ended = step.ask_slurm()) return {*ended};
  // At most about 2,000 calls a second, however large the step.
  const Milliseconds round = 2 * wait_tick + Milliseconds(record.workers.size() / 2);
  const Deadline first_look(std::max(round, shortest_look));
  for (bool is_first = true;; is_first = false) {
    const Deadline round_end(round);
    readiness.look(round);
    progress.show(readiness.progress());
    // Workers still answer while their step is being ended, so Slurm has the last word.
    const bool is_ready = readiness.all_ready();
    auto ended = ended_process(processes);
    if (!ended) ended = is_ready && !is_first ? step.ask_slurm() : step.ask_slurm_if_due();
    if (ended) {
      Findings findings{*ended};
      return findings += readiness.findings(Readiness::Outlook::ended);
    }
    if (is_ready) return readiness.findings(Readiness::Outlook::running);
    if (deadline.passed() && first_look.passed() && !readiness.is_confirming()) break;
    std::this_thread::sleep_until(round_end.at());
  }
  Findings findings = readiness.findings(Readiness::Outlook::running);
  return findings += step.findings();
}

int run_wait(const Invocation& invocation) {
  if (invocation.operands.size() != 1 || invocation.operands[0].empty()) {
    refuse_usage("wait takes one run folder", "Give the folder that the step's --presto-dir named.");
  }
  const std::string& folder = invocation.operands[0];
  const std::vector<WatchedProcess> processes = watched_processes(invocation);
  const Deadline deadline(std::chrono::seconds(
      invocation.integer("timeout", 0, max_wait_seconds).value_or(default_wait_seconds)));

  const StepRecord record = await_step_file(folder, processes, deadline);
  if (has_error(record.findings)) {
    print_findings(record.findings);
    return exit_finding;
  }
  Readiness readiness(awaited_workers(record), coordinator_of(record, folder));
  const Findings findings = await_workers(readiness, record, processes, deadline);
  print_findings(findings);
  if (has_error(findings)) return exit_finding;
  print_output(text("presto: ready: {}\n", readiness.progress()));
  return exit_fine;
}

const CommandRegistration wait_registration({
    .name = "wait",
    .summary = "Wait until a step's workers respond and have registered with their coordinator.",
    .arguments = {{"timeout", "S", "Give up after this many seconds (default 600)."},
                  {"pid", "[NAME=]PID,...",
                   "Give up when one of these processes ends, such as the step's srun."}},
    .operands = Argument{"DIR", "DIR", "The step's run folder, its --presto-dir."},
    .run = run_wait,
});

}  // namespace
}  // namespace presto
