// Asks a probe how busy and how full the workers' GPUs are. NVML can hang, so nothing here waits for it.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "common/record/node_record.hpp"
#include "common/system/line_channel.hpp"

namespace presto {

class GpuSampler {
 public:
  explicit GpuSampler(std::string probe_path) : probe_path_(std::move(probe_path)) {}

  void watch(int slot, const std::string& pci) { pci_of_slot_[slot] = pci; }

  // Enters the answers to the last questions, and asks again once all have come.
  void sample(std::vector<WorkerRecord>& workers, std::chrono::milliseconds since_start);

 private:
  void start_probe();

  std::string probe_path_;
  std::map<int, std::string> pci_of_slot_;
  pid_t probe_ = 0;  // -1: there is none any more
  LineChannel channel_;
  int unanswered_ = 0;
  std::chrono::milliseconds asked_at_{};
};

}  // namespace presto
