#include "helperd/slots/cluster/rail_watch.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "common/base/format.hpp"
#include "common/base/host_range.hpp"
#include "common/base/strings.hpp"
#include "common/system/local_socket.hpp"
#include "common/system/spawn.hpp"
#include "helperd/slots/cluster/cluster_access.hpp"

namespace presto {

RailWatch::~RailWatch() {
  if (srun_ == 0 || (!repeats_ && await_child(srun_, Deadline(std::chrono::seconds(2))))) return;
  ::kill(srun_, SIGTERM);
  await_child(srun_, Deadline(std::chrono::seconds(2)));
}

// The caller may be in another job or in none, so of Slurm's variables only its config counts.
void RailWatch::start(const StepRecord& step, const NodeNames& nodes) {
  Environment variables = environment_;
  std::erase_if(variables, [](const auto& variable) {
    const std::string& name = variable.first;
    return (name.find("SLURM_") != std::string::npos && !name.starts_with("SLURM_CONF")) ||
           name.starts_with("SRUN_") || name.starts_with("PYXIS_");
  });
  auto [ours, its] = socket_pair(SOCK_STREAM);
  try {
    srun_ =
        spawn({.words = {"srun", text("--jobid={}", step.job_id), "--job-name=rails", "--overlap",
                         "--gres=none", "--chdir=/", "--kill-on-bad-exit=0", text("--nodes={}", nodes.size()),
                         text("--ntasks={}", nodes.size()), "--nodelist=" + host_range(nodes),
                         relay_program(), repeats_ ? "watch-rails" : "rails"},
               .environment = variables,
               .descriptors = {-1, its.get(), its.get()},
               .group = SpawnRequest::Group::own_session,
               .signal_at_our_end = SIGTERM});
  } catch (const std::system_error&) {
    return;  // no node is heard, which is told
  }
  output_ = std::move(ours);
  watched_ = nodes.size();
}

// As helperd/relay/rail_readings.cpp prints them.
void RailWatch::take_line(const std::string& line) {
  const std::vector<std::string> words = split(line, ' ');
  if (words.size() < 3 || words[0] != "rails") return;
  const auto number = [&](std::size_t index) { return parse_integer(words[index]).value_or(-1); };
  std::map<std::string, Reading>& of_node = readings_[words[1]];
  if (words.size() != 7) {
    std::erase_if(of_node, [&](const auto& entry) { return entry.second.milliseconds != number(2); });
    heard_.insert(words[1]);
    return;
  }
  Reading next{{words[3], words[4] == "up"}, number(5), number(6), number(2)};
  const auto earlier = of_node.find(words[3]);
  const auto rate = [&](std::int64_t Reading::*bytes) -> std::optional<double> {
    if (earlier == of_node.end() || earlier->second.*bytes < 0 || next.*bytes < earlier->second.*bytes)
      return std::nullopt;
    return 8e-6 * static_cast<double>(next.*bytes - earlier->second.*bytes) /
           static_cast<double>(next.milliseconds - earlier->second.milliseconds);
  };
  next.status.received_gbps = rate(&Reading::received);
  next.status.sent_gbps = rate(&Reading::sent);
  of_node[words[3]] = next;
}

std::map<std::string, std::vector<RailStatus>> RailWatch::look(const StepRecord& step,
                                                               const NodeNames& nodes) {
  if (srun_ == 0 && !nodes.empty()) start(step, nodes);
  heard_.clear();
  std::array<char, 65536> piece{};
  const Deadline deadline(std::chrono::seconds(15));
  // What has piled up since the last look is read too.
  while (output_ &&
         wait_until_ready(output_.get(), POLLIN, heard_.size() < watched_ ? deadline : Deadline({}))) {
    const ssize_t size = ::read(output_.get(), piece.data(), piece.size());
    if (size <= 0 || deadline.passed()) break;
    std::vector<std::string> lines =
        split(unread_.append(piece.data(), static_cast<std::size_t>(size)), '\n');
    unread_ = lines.back();
    lines.pop_back();
    for (const std::string& line : lines) take_line(line);
  }
  if (!heard_.empty()) watched_ = heard_.size();

  std::map<std::string, std::vector<RailStatus>> rails;
  for (const Worker& worker : step.workers) {
    if (!heard_.contains(worker.node)) continue;
    std::vector<RailStatus>& of_node = rails[worker.node];
    for (const std::string& name : worker.slot.rails) {
      if (std::ranges::count(of_node, name, &RailStatus::name) > 0) continue;
      const auto reading = readings_[worker.node].find(name);
      of_node.push_back(reading != readings_[worker.node].end() ? reading->second.status : RailStatus{name});
    }
  }
  return rails;
}

}  // namespace presto
