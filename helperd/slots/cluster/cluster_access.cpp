#include "helperd/slots/cluster/cluster_access.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/http_uri.hpp"
#include "common/system/files.hpp"
#include "common/system/installation.hpp"
#include "common/system/messages_to_user.hpp"
#include "helperd/client/dialer.hpp"
#include "helperd/host/gate.hpp"
#include "helperd/host/program_output.hpp"
#include "helperd/slots/cluster/cluster_stop.hpp"

namespace presto {
namespace {

constexpr std::chrono::seconds forwarder_start_time{40};

bool is_on_node_of(const ClusterRecord& record, const Environment& environment) {
  const std::string node = value_of(environment, "SLURMD_NODENAME");
  if (node.empty()) return false;
  const StepRecord step = workers_step_record(record).value_or(StepRecord{});
  return node == record.coordinator_node || std::ranges::count(step.workers, node, &Worker::node) > 0;
}

}  // namespace

std::string relay_program() {
  return std::filesystem::path(installed_plugin_path()).replace_filename(relay_program_name);
}

bool enter_gate(ClusterRecord& record, const std::string& secret) {
  constexpr std::size_t max_log_bytes = std::size_t{1} << 20U;
  const std::string log = read_file(record.path(gate_log_name), max_log_bytes).value_or("");
  const std::size_t start = log.find(gate_greeting);
  const std::size_t end = log.find('\n', start);
  if (end == std::string::npos) return false;
  const std::vector<std::string> words = split(log.substr(start, end - start), ' ');
  const auto number_after = [&](const char* name) {
    const auto index = static_cast<std::size_t>(std::ranges::find(words, name) - words.begin());
    return static_cast<int>(parse_integer(words.at(index + 1)).value_or(-1));
  };
  record.gate.step = number_after("step");
  const Gate gate{parse_http_uri(record.server).value_or(HttpUri{}).host, number_after("port"), secret};
  const std::string failure =
      Dialer().ask({.url = "http://" + authority_of(gate.host, gate.port), .only_connects = true}).failure;
  if (!failure.empty()) throw Refusal(gate_unreachable(gate, failure));
  write_gate(record.folder, gate);
  return true;
}

std::string server_for_this_host(const ClusterRecord& record, const Environment& environment) {
  if (!record.is_guarded || is_on_node_of(record, environment)) return record.server;
  // Its URI, and the process that listens there.
  const std::string note = record.path(text("{}/forwarder-on-{}", gate_folder_name, own_host_name()));
  const auto running_uri = [](const std::string& line) {
    const std::vector<std::string> words = split(trim(line), ' ');
    const auto process = static_cast<pid_t>(words.size() == 2 ? parse_integer(words[1]).value_or(0) : 0);
    const bool runs = process > 0 && ::kill(process, 0) == 0 &&
                      read_attribute(text("/proc/{}/comm", process)) == relay_program_name;
    return runs ? words[0] : "";
  };
  if (std::string uri = running_uri(read_attribute(note)); !uri.empty()) return uri;
  const std::string said = program_output({relay_program(), "forward", record.server, record.folder},
                                          Deadline(forwarder_start_time))
                               .value_or("");
  if (running_uri(said).empty()) {
    print_message(said);
    throw Refusal(make_finding(Code::command_failed, text("{} has not started a forwarder", relay_program()),
                               "Run your client on a node of the job, with srun --overlap."));
  }
  ::unlink(note.c_str());
  write_private_file(note, said);
  return running_uri(said);
}

}  // namespace presto
