// Builds a node's record from what was heard, from /proc and from the counters.
#pragma once

#include <chrono>

#include "common/system/worker_exits.hpp"
#include "helperd/agent/record/gpu_sampler.hpp"
#include "helperd/agent/record/log_listener.hpp"
#include "helperd/agent/record/process_files.hpp"

namespace presto {

// Enters how long the worker has run and, once it has ended, how.
void enter_exit(WorkerRecord& worker, const WorkerExit& exit);

class NodeSampler {
 public:
  NodeSampler(NodeRecord start, const WorkerExits& exits, const std::string& probe_path)
      : record_(std::move(start)), exits_(exits), gpus_(probe_path) {}

  void sample(const Heard& heard);

  // Of each worker that has grown by a tenth since it was last measured.
  void measure_numa_placement();

  const NodeRecord& record() const { return record_; }
  Deadline::Clock::duration age() const { return Deadline::Clock::now() - start_; }

 private:
  struct Watched {
    std::vector<pid_t> processes;
    std::uint64_t resident_bytes = 0;
    std::uint64_t resident_when_measured = 0;
    pid_t main_process = 0;
    pid_t heard_helper = 0;  // it logged and made no connection, and the server has UCX but does not log
    unsigned samples_of_main_process = 0;
  };

  WorkerRecord& record_of(const Enrolment& enrolment);
  void sample_processes(WorkerRecord& worker, pid_t ucx_process);
  void sample_main_process(WorkerRecord& worker, pid_t process);
  void sample_counters();

  NodeRecord record_;
  const WorkerExits& exits_;
  Deadline::Clock::time_point start_ = Deadline::Clock::now();
  std::map<int, Watched> watched_;  // by slot
  ProcessTrees trees_;
  TrafficLog traffic_;
  GpuSampler gpus_;
};

}  // namespace presto
