// The recorder's thread that takes UCX's lines, and passes on those that are for the user. It touches no file
// of the run folder, so a file system that hangs loses no line. Nor does another task's full output.
#pragma once

#include <poll.h>

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "common/system/descriptor.hpp"
#include "helperd/agent/record/enrolment.hpp"
#include "helperd/agent/record/worker_log.hpp"

namespace presto {

struct Heard {
  std::vector<std::pair<Enrolment, HeardProcess>> workers;  // by slot
  int folder = -1;
  bool has_news = false;
  bool finished = false;  // the workers have ended, and their logs are read to the end
};

class LogListener {
 public:
  LogListener(int channel, int slots) : channel_(channel), slots_(slots) {}

  // The thread's work. Returns once it is told to finish, or slurmstepd is gone.
  void listen();

  // Returns at `latest`, or from `earliest` if there is news, or at once when finished.
  Heard await(Deadline::Clock::time_point earliest, Deadline::Clock::time_point latest);

 private:
  struct Source {
    std::optional<Enrolment> enrolment;
    Descriptor output;
    WorkerLog lines;
    std::string for_user;  // waits for room in `output`

    void take(std::string_view logged);
    void pass_on();
  };

  bool take_message();  // false at the end

  int channel_;
  int slots_;
  std::mutex mutex_;  // for all below; only listen() changes it
  std::condition_variable changed_;
  std::map<int, Source> sources_;
  Descriptor folder_;
  bool news_ = false;
  bool finished_ = false;
};

}  // namespace presto
