#include "helperd/slots/cluster/step_tries.hpp"

#include <fcntl.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/proof/proof_file.hpp"
#include "common/record_files/record_files.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/files.hpp"
#include "common/system/messages_to_user.hpp"
#include "common/system/spawn.hpp"
#include "helperd/host/gate.hpp"
#include "helperd/slots/cluster/child_process.hpp"
#include "helperd/slots/cluster/cluster_file.hpp"
#include "helperd/start/start_contract.hpp"

namespace presto {
namespace {

// Empty if the step has written neither.
std::string path_of_step_file(const std::string& folder) {
  // Listing makes NFS look again for a name that it has found absent.
  const std::vector<std::string> names = list_folder(folder);
  for (const std::string_view name : {step_file_name, refusal_file_name}) {
    if (std::ranges::binary_search(names, name)) return text("{}/{}", folder, name);
  }
  return "";
}

int await_try(pid_t srun, const std::string& log_path, const Deadline& deadline) {
  std::ifstream log(log_path);
  for (;;) {
    if (const auto status = await_child(srun, Deadline(std::chrono::milliseconds(200)))) return *status;
    log.clear();
    for (std::string line; std::getline(log, line);) {
      if (line.ends_with("[mesh-planned]") || line.ends_with("[nodes-awaited]")) print_message(line + '\n');
    }
    const int signal = take_stop_signal();
    if (signal == 0 && !deadline.passed()) continue;
    ::kill(srun, SIGTERM);
    await_child(srun, Deadline(std::chrono::seconds(10)));
    throw Refusal(
        signal != 0
            ? make_finding(Code::cluster_interrupted,
                           text("the check of the nodes is stopped for a signal: {}", ::strsignal(signal)))
            : make_finding(Code::step_not_started,
                           text("the check of the nodes has not ended in {:g} s", deadline.allowed_seconds()),
                           text("See {}.", log_path)));
  }
}

}  // namespace

Findings node_errors_in_log(const std::string& path) {
  constexpr std::size_t max_log_bytes = std::size_t{64} << 20U;
  const std::string log = read_file(path, max_log_bytes).value_or("");
  // What the others say then follows from it.
  if (const Findings dead = find_failed_launch(log); !dead.empty()) return merge_findings(dead);
  Findings errors = findings_in_lines(log, names_in_host_list);
  std::erase_if(
      errors, [](const Finding& found) { return found.severity != Severity::error || found.nodes.empty(); });
  return merge_findings(errors);
}

Findings try_step(const StepCommand& step, const std::string& folder, const Deadline& deadline) {
  const std::string log = text("{}/{}", folder, workers_log_name);
  const int status = await_try(
      start_child(step.words, {step.environment, ChildOptions::Group::own_session, log}), log, deadline);
  const std::string path = path_of_step_file(folder);
  Findings findings = path.empty() ? Findings{} : read_step_file(path).findings;
  if (has_error(findings) || (status == 0 && !path.empty())) return findings;
  findings = node_errors_in_log(log);
  if (!findings.empty()) return findings;
  print_message(read_attribute(log) + '\n');
  return {make_finding(Code::step_ended, "the step that checks the nodes has failed without a verdict",
                       text("See the lines above, which are from {}.", log))};
}

void set_try_aside(const std::string& folder) {
  std::string name;
  for (int number = 1;
       name.empty() || exists_in(AT_FDCWD, text("{}/{}/{}", folder, earlier_folder_name, name).c_str());
       ++number)
    name = text("try-{}", number);
  std::set<std::string, std::less<>> ours{
      workers_log_name, coordinator_log_name,           coordinator_folder_name,     ended_folder_name,
      gate_folder_name, std::string(refusal_file_name), std::string(proof_file_name)};
  if (const std::string path = path_of_step_file(folder); path.ends_with(step_file_name)) {
    ours.insert({std::string(step_file_name), record_folder_name, rail_idle_file_name});
    for (const StepRecord step = read_step_file(path); const NodeFacts& node : step.nodes)
      ours.insert(counters_file_name(node.name));
  }
  constexpr std::string_view worker = "worker-";
  for (const std::string& entry : list_folder(folder)) {
    if (ours.contains(entry) || (entry.starts_with(worker) && parse_integer(entry.substr(worker.size()))))
      move_to_earlier(folder, entry, name);
  }
}

void add_to_step_file(const std::string& folder, const Findings& findings) {
  const std::filesystem::path path = findings.empty() ? "" : path_of_step_file(folder);
  if (path.empty()) return;
  Json file = parse_json(read_run_file(path));
  Findings all = findings;
  file["findings"] = merge_findings(all += file.at("findings").get<Findings>());
  const Descriptor place(::open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!write_whole_file(place.get(), path.filename(), dump_json(file, 2) + '\n', IfPresent::replace))
    refuse_unusable_run_folder(folder, errno);
}

}  // namespace presto
