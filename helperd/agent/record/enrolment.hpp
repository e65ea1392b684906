// How the leader makes a worker known to the node's recorder, and has its UCX log there.
#pragma once

#include <sys/types.h>

#include <string>

#include "common/base/environment.hpp"
#include "common/model/request.hpp"
#include "common/model/worker.hpp"
#include "common/record/node_record.hpp"
#include "common/system/descriptor.hpp"

namespace presto {

// UCX ignores case. The capitals tell our values from the same ones that a wrapper script sets.
inline constexpr const char* our_log_level = "Info";
inline constexpr const char* our_proto_info = "Yes";
inline constexpr std::string_view our_log_files = "/dev/shm/presto-ucx-";

struct Enrolment {
  std::string node;
  Fabric fabric = Fabric::off;
  int worker = 0;
  int slot = 0;
  WorkerIntent intent;
  std::string gpu;  // its PCI address, if the worker has one
  pid_t process = 0;
  std::string not_heard_because;
};

void to_json(Json& json, const Enrolment& enrolment);
void from_json(const Json& json, Enrolment& enrolment);

// Passes the run folder to the recorder. Gives the start of the names of this node's logs.
std::string begin_enrolment(int run_folder);

struct RecordedTask {
  pid_t process = 0;
  int output = -1;
  Environment environment;  // all that the worker will have without our variables for the log
  std::string ucx_version;  // empty if the node was not checked
};

// Returns those variables. A recorder that is gone stops no worker, and is told of at the step's end.
Environment enrol_worker(const Request& request, const Worker& worker, const RecordedTask& task,
                         const std::string& links);

void remove_log_links(int folder, const std::string& links);

// Invalid, with errno set, on failure.
Descriptor open_record_folder(int run_folder);

}  // namespace presto
