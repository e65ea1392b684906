#include "helperd/client/step_liveness.hpp"

#include <cerrno>
#include <csignal>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/files.hpp"
#include "helperd/host/program_output.hpp"

namespace presto {
namespace {

constexpr std::chrono::milliseconds longest_slurm_pause{3000};
constexpr std::chrono::seconds slurm_answer_time{3};

// The fields of /proc/PID/stat from the third on.
std::vector<std::string> process_status(pid_t process) {
  const std::string status = read_attribute(text("/proc/{}/stat", process));
  return split(trim(std::string_view(status).substr(status.rfind(')') + 1)), ' ');
}

// A child that its parent has not yet collected still takes signals.
bool is_zombie(const std::vector<std::string>& status) {
  return !status.empty() && status[0] == "Z";
}

// In a job array, scontrol lists the job's other steps too, and names each as ARRAY_TASK.STEP.
bool tells_of_running(const std::string& line, const std::string& step) {
  const bool is_that_step = line.substr(0, line.find(' ')).ends_with(step.substr(step.rfind('.')));
  return is_that_step && (line.find(" State=RUNNING") != std::string::npos ||
                          line.find(" State=SUSPENDED") != std::string::npos);
}

}  // namespace

std::string start_time_of(pid_t process) {
  constexpr std::size_t start_time_field = 19;
  const std::vector<std::string> status = process_status(process);
  return status.size() > start_time_field && !is_zombie(status) ? status[start_time_field] : "";
}

bool is_stopped(pid_t process) {
  const std::vector<std::string> status = process_status(process);
  return !status.empty() && status[0] == "T";
}

pid_t parent_of(pid_t process) {
  const std::vector<std::string> status = process_status(process);
  return status.size() > 1 ? static_cast<pid_t>(parse_integer(status[1]).value_or(0)) : 0;
}

std::optional<Finding> ended_process(const std::vector<WatchedProcess>& processes) {
  for (const auto& [process, name] : processes) {
    if ((::kill(process, 0) == 0 || errno != ESRCH) && !is_zombie(process_status(process))) continue;
    const std::string who =
        name.empty() ? text("process {}", process) : text("{} (process {})", name, process);
    return make_finding(Code::step_ended, who + " has ended before the workers were ready",
                        "See what it printed.");
  }
  return std::nullopt;
}

StepLiveness::StepLiveness(const StepRecord& record)
    : step_(record.job_id == 0 ? "" : text("{}.{}", record.job_id, record.step_id)) {}

std::optional<Finding> StepLiveness::ask_slurm() {
  if (step_.empty()) return std::nullopt;
  // Not libslurm, which would tie presto-slots to one Slurm release.
  const std::string answer =
      program_output({"scontrol", "--oneliner", "show", "step", step_}, Deadline(slurm_answer_time))
          .value_or("");
  pause_ = std::min(pause_ * 5 / 4, longest_slurm_pause);
  due_ = Deadline(pause_);
  const auto says = [&](std::string_view words) { return answer.find(words) != std::string::npos; };
  if (says("StepId=")) {
    answered_ = true;
    if (std::ranges::any_of(split(answer, '\n'),
                            [&](const auto& line) { return tells_of_running(line, step_); }))
      return std::nullopt;
  } else if (!(says("Job step ") && says(" not found")) && !says("Invalid job id")) {
    return std::nullopt;
  }
  answered_ = true;
  return make_finding(Code::step_ended, text("step {} has ended", step_),
                      "See what its srun printed. If that was an earlier run, give the new one a run folder "
                      "of its own.");
}

std::optional<Finding> StepLiveness::ask_slurm_if_due() {
  return due_.passed() ? ask_slurm() : std::nullopt;
}

Findings StepLiveness::findings() const {
  if (answered_ || step_.empty()) return {};
  return {make_finding(Code::step_unwatched, text("scontrol does not tell whether step {} still runs", step_),
                       "Run this where scontrol works, or give --pid the process id of the srun.")};
}

}  // namespace presto
