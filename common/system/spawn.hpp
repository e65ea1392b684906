// The one way in which any part of the product starts another program.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "common/base/deadline.hpp"
#include "common/base/environment.hpp"

namespace presto {

struct SpawnRequest {
  // In a session of its own, Ctrl-C at the terminal does not reach it.
  enum class Group { ours, own, own_session };

  std::vector<std::string> words;  // the first is looked up on our PATH
  Environment environment;
  // These become its descriptors from 0 on, with /dev/null for -1, and it gets no others. Empty: it inherits.
  std::vector<int> descriptors;
  int program = -1;  // opened beforehand, for when a container has hidden the path
  Group group = Group::ours;
  int signal_at_our_end = 0;
  bool prints_to_stderr = false;
};

// Safe in a threaded process. The child starts with no signal blocked. Throws std::system_error if the
// program cannot be run.
pid_t spawn(SpawnRequest request);

// Its wait status, or nothing if it still runs at the deadline. A child that cannot be waited for, as where
// SIGCHLD is ignored, counts as one that exited with 255.
std::optional<int> await_child(pid_t child, const Deadline& deadline);

// As a shell gives it: 128 and the number, for a signal.
int exit_code_of(int status);

// "was killed by signal 11 (Segmentation fault)", "exited with status 1".
std::string describe_wait_status(int status);

}  // namespace presto
