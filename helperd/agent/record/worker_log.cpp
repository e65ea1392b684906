#include "helperd/agent/record/worker_log.hpp"

#include <algorithm>

#include "helperd/agent/record/enrolment.hpp"
#include "helperd/agent/record/process_files.hpp"

namespace presto {
namespace {

constexpr std::size_t max_log_processes = 16;
constexpr std::size_t max_log_line_bytes = 16384;

int weight_of(const UcxEvidence& evidence) {
  if (has_tcp_alone(evidence)) return 3;
  if (!evidence.connections.empty()) return 2;
  return evidence.heard ? 1 : 0;
}

bool is_users(const Environment& variables, const char* name, std::string_view ours) {
  return variables.contains(name) && variables.at(name) != ours;
}

}  // namespace

// A buffered log comes when its process may be gone, and tells the variables only after its first lines. So
// all lines are read before any is passed on.
std::string WorkerLog::take(std::string_view bytes) {
  std::vector<std::pair<pid_t, std::string>> lines;
  for (const char c : bytes) {
    partial_line_ += c;
    if (c != '\n' && partial_line_.size() < max_log_line_bytes) continue;
    const UcxLogLine parsed = parse_ucx_log_line(partial_line_);
    if (parsed.process != 0) last_writer_ = parsed.process;  // older releases name no process in a table
    news_ |= process_of(last_writer_).reader.read(parsed);
    lines.emplace_back(last_writer_, std::exchange(partial_line_, {}));
  }
  std::string for_user;
  for (const auto& [writer, line] : lines) {
    if (is_for_user(process_of(writer), parse_ucx_log_line(line))) for_user += line;
  }
  return for_user;
}

WorkerLog::Process& WorkerLog::process_of(pid_t id) {
  const auto known = std::ranges::find(processes_, id, &Process::id);
  if (known != processes_.end()) return *known;
  if (processes_.size() == max_log_processes) {
    processes_.erase(std::ranges::min_element(
        processes_, {}, [](const Process& process) { return weight_of(process.reader.evidence()); }));
  }
  Process& process = processes_.emplace_back(Process{.id = id});
  keep_ucx_variables(environment_of_process(id), process.variables);
  return process;
}

bool WorkerLog::is_for_user(const Process& process, const UcxLogLine& parsed) {
  if (!parsed.is_for_record()) return true;
  // A short-lived process may be gone before its environment is read, but UCX tells its variables too.
  const Environment& variables =
      process.variables.empty() ? process.reader.evidence().variables : process.variables;
  return parsed.level.empty() ? is_users(variables, "UCX_PROTO_INFO", our_proto_info)
                              : is_users(variables, "UCX_LOG_LEVEL", our_log_level);
}

HeardProcess WorkerLog::main_process() const {
  const Process* chosen = nullptr;
  for (const Process& process : processes_) {
    if (chosen == nullptr || weight_of(process.reader.evidence()) >= weight_of(chosen->reader.evidence())) {
      chosen = &process;
    }
  }
  if (chosen == nullptr) return {};
  HeardProcess heard{chosen->id, chosen->reader.evidence(), !partial_line_.empty()};
  keep_ucx_variables(chosen->variables, heard.evidence.variables);
  return heard;
}

}  // namespace presto
