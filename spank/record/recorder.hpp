// The process that records a node's workers, for --presto-record.
//
// It is a fork of slurmstepd that has become the user. So it stays outside the workers' CPUs, memory limit
// and container, and it is no child of theirs. It opens no path that the user names: the tasks pass
// descriptors.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

#include "common/system/descriptor.hpp"
#include "spank/record/worker_exits.hpp"

namespace presto {

class Recorder {
 public:
  // In slurmstepd, before it forks the tasks. `start` has what is known of the node by then.
  Recorder(const NodeRecord& start, int slots, const std::function<bool()>& become_user);

  int channel() const { return channel_.get(); }
  const WorkerExits& exits() const { return exits_; }

  // In slurmstepd. It never waits.
  void note_exit(int slot, int wait_status) const;

  // In slurmstepd, after the last task, whatever became of the step: the recorder holds the tasks' output
  // open, and the step cannot end before that is closed. It never waits.
  void ask_to_finish() const;

  // As the user, after ask_to_finish(). The record, if the recorder has lived to give one.
  std::optional<NodeRecord> await_record() const;

 private:
  WorkerExits exits_;
  Descriptor channel_;
  Descriptor result_;  // a file in memory, since the run folder's disk may be full
  pid_t process_ = 0;
};

}  // namespace presto
