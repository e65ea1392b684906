// The recorder's thread that takes the tasks' messages and UCX's lines. It touches no file of the run folder,
// so a file system that hangs cannot make a worker wait for room in its log. Nor can another task's full
// output.
#pragma once

#include <poll.h>

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "common/system/descriptor.hpp"
#include "spank/record/enrolment.hpp"
#include "spank/record/worker_exits.hpp"
#include "spank/record/worker_log.hpp"

namespace presto {

struct Heard {
  std::vector<std::pair<Enrolment, HeardProcess>> workers;  // by slot
  int folder = -1;
  bool has_news = false;
  bool finished = false;  // the workers have ended, and their logs are read to the end
};

class LogListener {
 public:
  LogListener(int channel, const WorkerExits& exits) : channel_(channel), exits_(exits) {}

  // The thread's work. Returns once it is told to finish, or slurmstepd is gone.
  void listen();

  // Returns at `latest`, or from `earliest` if there is news, or at once when finished.
  Heard await(Deadline::Clock::time_point earliest, Deadline::Clock::time_point latest);

 private:
  struct Source {
    std::optional<Enrolment> enrolment;
    Descriptor output;
    Descriptor log;
    Descriptor terminal;
    WorkerLog lines;
    std::string for_user;  // waits for room in `output`; until then the log is not read

    pollfd awaited() const;
    void pass_on();
  };

  bool take_message();            // false at the end
  bool read_log(Source& source);  // false if there was nothing

  int channel_;
  const WorkerExits& exits_;
  std::mutex mutex_;  // for all below; only listen() changes it
  std::condition_variable changed_;
  std::map<int, Source> sources_;
  Descriptor folder_;
  bool news_ = false;
  bool finished_ = false;
};

}  // namespace presto
