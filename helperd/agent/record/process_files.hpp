// What /proc tells of the user's own processes. A process that is gone, or hidden, gives empty values.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/environment.hpp"

namespace presto {

struct ProcessStat {
  pid_t parent = 0;
  bool is_stopped = false;
  bool has_own_program = false;  // it has called exec since its fork
  std::uint64_t cpu_ms = 0;      // with that of the children that it has waited for
  std::uint64_t resident_bytes = 0;
};
std::optional<ProcessStat> stat_of_process(pid_t process);

struct ProcessStatus {
  std::uint64_t peak_resident_bytes = 0;
  std::uint64_t huge_page_bytes = 0;  // which do not count as resident
  std::string cpus;
};
ProcessStatus status_of_process(pid_t process);

Environment environment_of_process(pid_t process);
std::string program_of_process(pid_t process);
std::string ucx_library_of_process(pid_t process);

// Adds the bytes on each NUMA node, but for those of files, which lie where they were first read. The kernel
// walks every page for this.
void add_memory_by_numa_node(pid_t process, std::map<std::string, std::uint64_t>& bytes);

// The far ends of its established TCP connections, as socket_name() writes them.
std::vector<std::string> tcp_peers_of_process(pid_t process);

// The processes that descend from some roots. Each is looked at once, so an orphan stays in its tree.
class ProcessTrees {
 public:
  std::map<pid_t, std::vector<pid_t>> by_root(const std::vector<pid_t>& roots);

 private:
  pid_t root_of(pid_t process, int depth = 0);

  std::map<pid_t, pid_t> roots_;  // 0 for a process of none
};

}  // namespace presto
