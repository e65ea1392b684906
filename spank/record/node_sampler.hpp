// Builds a node's record from what was heard, from /proc and from the counters.
#pragma once

#include <chrono>

#include "spank/record/log_listener.hpp"
#include "spank/record/process_files.hpp"
#include "spank/record/worker_exits.hpp"

namespace presto {

// Holds some work of this thread to a share of one core, after a first allowance.
class CpuBudget {
 public:
  CpuBudget(double share, std::chrono::milliseconds allowance)
      : share_(share), free_at_(Deadline::Clock::now() - time_to_earn(allowance)), allowance_(allowance) {}

  void charge(std::chrono::microseconds used) {
    free_at_ = std::max(free_at_, Deadline::Clock::now() - time_to_earn(allowance_)) + time_to_earn(used);
  }
  Deadline::Clock::time_point free_at() const { return free_at_; }

 private:
  Deadline::Clock::duration time_to_earn(std::chrono::microseconds used) const {
    return std::chrono::duration_cast<Deadline::Clock::duration>(used / share_);
  }

  double share_;
  Deadline::Clock::time_point free_at_;
  std::chrono::milliseconds allowance_;
};

class NodeSampler {
 public:
  NodeSampler(NodeRecord start, const WorkerExits& exits) : record_(std::move(start)), exits_(exits) {}

  void sample(const Heard& heard);

  // Of the worker that has grown most since it was last measured. False if none has grown.
  bool measure_numa_placement();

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
  void sample_processes(WorkerRecord& worker, pid_t root, pid_t ucx_process);
  void sample_main_process(WorkerRecord& worker, pid_t process);
  void sample_counters();

  NodeRecord record_;
  const WorkerExits& exits_;
  Deadline::Clock::time_point start_ = Deadline::Clock::now();
  std::map<int, Watched> watched_;  // by slot
  ProcessTrees trees_;
  TrafficLog traffic_;
};

}  // namespace presto
