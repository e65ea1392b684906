// The UCX log of one worker, which may be a wrapper and several programs.
#pragma once

#include <sys/types.h>

#include <deque>
#include <string>
#include <utility>

#include "common/record/ucx_log.hpp"

namespace presto {

struct HeardProcess {
  pid_t process = 0;
  UcxEvidence evidence;
  bool stops_within_line = false;  // as when a killed process loses what it had buffered
};

class WorkerLog {
 public:
  // Returns the lines that the user would have seen without us.
  std::string take(std::string_view bytes);

  // Whether the evidence has changed since this was last asked.
  bool has_news() { return std::exchange(news_, false); }

  // The process that speaks for the worker: a helper's sound connections must not hide the server's TCP.
  HeardProcess main_process() const;

 private:
  struct Process {
    pid_t id = 0;
    Environment variables;
    UcxLogReader reader;
  };

  Process& process_of(pid_t id);
  static bool is_for_user(const Process& process, const UcxLogLine& parsed);

  std::deque<Process> processes_;  // the latest few
  pid_t last_writer_ = 0;
  std::string partial_line_;
  bool news_ = false;
};

}  // namespace presto
