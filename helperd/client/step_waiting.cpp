#include "helperd/client/step_waiting.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

#include "common/base/environment.hpp"
#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/ports.hpp"
#include "common/presto/properties.hpp"
#include "common/presto/template_files.hpp"
#include "common/run_folder/run_folder.hpp"
#include "common/run_folder/worker_claim.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/files.hpp"
#include "helperd/client/step_liveness.hpp"

namespace presto {
namespace {

using Milliseconds = std::chrono::milliseconds;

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

void check_could_be_run_folder(const std::string& folder) {
  struct stat status {};
  const bool is_there = ::stat(folder.c_str(), &status) == 0;
  if (is_there && S_ISDIR(status.st_mode) && ::access(folder.c_str(), R_OK | X_OK) == 0) return;
  const int fault = is_there && !S_ISDIR(status.st_mode) ? ENOTDIR : errno;
  if (fault == ENOENT) return;
  throw Refusal(make_finding(Code::step_file_invalid,
                             text("cannot look into {}: {}", folder, describe_errno(fault)),
                             "Name a run folder that you can read."));
}

// Nothing while the file is absent. A step that is accepted may take it away at any moment.
std::optional<StepRecord> refusal_in(const std::string& folder) {
  try {
    return read_step_file(text("{}/{}", folder, refusal_file_name));
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

std::optional<Finding> reason_to_give_up(const StepWait& wait) {
  return wait.why_to_give_up ? wait.why_to_give_up() : std::nullopt;
}

// Whether the rendered config keeps a GPU worker from making its UCX listener.
bool lacks_exchange(const StepRecord& record, const Properties& config) {
  if (record.workers.empty() || !record.workers[0].slot.gpu || config.lines.empty()) return false;
  const std::string exchange =
      config.get("cudf.exchange").value_or(record.workers.size() == 1 ? "false" : "");
  return exchange == "false" || config.get("cudf.enabled") == "false";
}

}  // namespace

StepRecord await_step_file(const StepWait& wait, const std::function<void()>& meanwhile) {
  const std::string& folder = wait.folder;
  const Deadline& deadline = wait.deadline;
  ProgressLine progress;
  const auto earlier = refusal_in(folder);
  const Deadline grace(old_refusal_grace);
  const Environment environment = parse_environment(environ);
  const std::string own_job = value_of(environment, "SLURM_JOB_ID");
  for (;; std::this_thread::sleep_for(wait_tick)) {
    check_could_be_run_folder(folder);
    const auto ended = reason_to_give_up(wait);
    if (!holds_earlier_try(folder, environment) && holds_file(folder, step_file_name))
      return read_step_file(text("{}/{}", folder, step_file_name));
    if (const auto refusal = refusal_in(folder)) {
      // A refusal that was there first may be the last try's, while this one is still being checked.
      const bool is_earlier =
          earlier && earlier->job_id == refusal->job_id && earlier->step_id == refusal->step_id;
      const bool expects_another = wait.why_to_give_up || !grace.passed() ||
                                   (!own_job.empty() && own_job != std::to_string(refusal->job_id));
      if (!is_earlier || !expects_another || ended || deadline.passed()) return *refusal;
    }
    if (ended) return {.findings = {*ended}};
    if (deadline.passed()) break;
    meanwhile();
    progress.show("waiting for the step to start");
  }
  return {.findings = {make_finding(
              Code::step_not_started,
              text("no step has written {}/{} in {:g} s", folder, step_file_name, deadline.allowed_seconds()),
              "See what srun printed, and that it has this --presto-dir on a file system that is shared with "
              "this "
              "host. If its workers run, the plugin did not act: run presto-slots doctor on their nodes.")}};
}

Readiness readiness_of(const StepRecord& record, const std::string& folder) {
  const Properties config =
      parse_properties(read_file(folder + "/worker-0/etc/config.properties", max_template_bytes).value_or(""),
                       record.engine, "");
  const bool has_ucx =
      record.fabric != Fabric::off && record.engine == Engine::native && !lacks_exchange(record, config);
  std::vector<AwaitedWorker> workers;
  workers.reserve(record.workers.size());
  for (const Worker& worker : record.workers) {
    const int port = worker.slot.http_port;
    workers.push_back(
        {worker.id, worker.node, worker.slot.address, port, has_ucx ? port + ucx_port_offset : 0});
  }
  // Without --presto-coordinator, the template may have named one.
  std::string coordinator = record.coordinator.empty() ? config.get("discovery.uri").value_or("")
                                                       : coordinator_with_login(folder, record);
  std::erase(coordinator, '\\');
  return {workers, coordinator, read_gate(folder)};
}

Findings await_workers(Readiness& readiness, const StepRecord& record, const StepWait& wait) {
  ProgressLine progress;
  StepLiveness step(record);
  // The ports of a step that is over may be another's by now.
  if (const auto ended = step.ask_slurm()) return {reason_to_give_up(wait).value_or(*ended)};
  // At most about 2,000 calls a second, however large the step.
  const Milliseconds round = 2 * wait_tick + Milliseconds(record.workers.size() / 2);
  const Deadline first_look(std::max(round, shortest_look));
  for (bool is_first = true;; is_first = false) {
    const Deadline round_end(round);
    readiness.look(round);
    progress.show(readiness.progress());
    // Workers still answer while their step is being ended, so Slurm has the last word.
    const bool is_ready = readiness.all_ready();
    auto ended = reason_to_give_up(wait);
    if (!ended) ended = is_ready && !is_first ? step.ask_slurm() : step.ask_slurm_if_due();
    if (ended) {
      Findings findings{*ended};
      return findings += readiness.findings(Readiness::Outlook::ended);
    }
    if (is_ready) return readiness.findings(Readiness::Outlook::running, wait.timeout_option);
    if (wait.deadline.passed() && first_look.passed() && !readiness.is_confirming()) break;
    std::this_thread::sleep_until(round_end.at());
  }
  Findings findings = readiness.findings(Readiness::Outlook::running, wait.timeout_option);
  return findings += step.findings();
}

}  // namespace presto
