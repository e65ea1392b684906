// How a task makes itself known to its node's recorder, just before its exec.
#pragma once

#include <sys/types.h>

#include <string>

#include "common/base/environment.hpp"
#include "common/model/request.hpp"
#include "common/model/worker.hpp"
#include "common/record/node_record.hpp"

namespace presto {

// UCX ignores case. The capitals tell our values from the same ones that a wrapper script sets.
inline constexpr const char* our_log_level = "Info";
inline constexpr const char* our_proto_info = "Yes";

// A message to the recorder is one of these letters, then a slot's number or, for `worker`, an Enrolment.
enum class RecorderMessage : char {
  folder = 'f',    // with the record folder, since in a container its path is not the node's
  output = 'o',    // with the task's standard output
  log = 'l',       // with the master of the pseudo-terminal that UCX logs to
  terminal = 't',  // with its slave, which is held open so that the master never hangs up
  worker = 'w',
  exit = 'x',
};

struct Enrolment {
  std::string node;
  Fabric fabric = Fabric::off;
  int worker = 0;
  int slot = 0;
  WorkerIntent intent;
  pid_t process = 0;
  std::string not_heard_because;
};

void to_json(Json& json, const Enrolment& enrolment);
void from_json(const Json& json, Enrolment& enrolment);

// False, with errno set, if the recorder is gone or does not take it within a second.
bool tell_recorder(int channel, RecorderMessage kind, const std::string& content = {}, int descriptor = -1);

// Returns the variables that make UCX log to the recorder. `environment` is all that the worker will have
// without them. A fault is printed, and does not stop the worker.
Environment enrol_worker(int channel, const Request& request, const Worker& worker,
                         const std::string& run_folder, const Environment& environment);

}  // namespace presto
