#include "helperd/agent/record/gpu_sampler.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <system_error>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/local_socket.hpp"
#include "common/system/spawn.hpp"

namespace presto {

// It runs outside the job's cgroup, so it gets none of the job's variables, and loads the node's own NVML.
void GpuSampler::start_probe() {
  probe_ = -1;
  try {
    auto [ours, theirs] = socket_pair(SOCK_STREAM);
    probe_ = spawn({.words = {probe_path_, "--gpu-use"},
                    .descriptors = {theirs.get(), -1, -1},
                    .signal_at_our_end = SIGKILL});
    channel_ = LineChannel(std::move(ours));
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the GPUs' use stays unknown
  }
}

void GpuSampler::sample(std::vector<WorkerRecord>& workers, std::chrono::milliseconds since_start) {
  if (probe_ == 0 && !pci_of_slot_.empty()) start_probe();
  if (probe_ <= 0) return;
  for (; const auto line = channel_.receive(); --unanswered_) {
    std::vector<std::uint32_t> numbers;
    for (const std::string& word : split(*line, ' '))
      numbers.push_back(static_cast<std::uint32_t>(parse_integer(word).value_or(0)));
    if (numbers.size() != 3) continue;
    const auto worker = std::ranges::find(workers, static_cast<int>(numbers[0]), &WorkerRecord::slot);
    if (worker == workers.end()) continue;
    (worker->gpu ? *worker->gpu : worker->gpu.emplace())
        .add(static_cast<std::uint64_t>(asked_at_.count()), numbers[1], numbers[2]);
  }
  if (channel_.ended() && await_child(probe_, Deadline({}))) probe_ = -1;
  if (unanswered_ > 0) return;
  asked_at_ = since_start;
  for (const WorkerRecord& worker : workers) {
    if (!worker.wait_status && pci_of_slot_.contains(worker.slot) &&
        channel_.send(text("{} {}", worker.slot, pci_of_slot_[worker.slot])))
      ++unanswered_;
  }
}

}  // namespace presto
