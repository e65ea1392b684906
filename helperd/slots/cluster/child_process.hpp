// The sruns and the client, and the signals that ask this process to stop.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "common/system/spawn.hpp"

namespace presto {

struct ChildOptions {
  using Group = SpawnRequest::Group;

  Environment environment;
  Group group = Group::ours;
  std::string log;  // its output is appended here and it has no other file of ours; empty: it has them all
  bool outlives_us = false;
  bool prints_to_stderr = false;
};

// It starts with no signal blocked. Throws Refusal if the program cannot be run.
pid_t start_child(std::vector<std::string> words, const ChildOptions& options);

// As a shell gives it, once the child has ended. Does not wait. Throws if the status is lost.
std::optional<int> collect_child(pid_t child);

// The process, its children, theirs and so on.
std::vector<pid_t> with_descendants(pid_t process);

// From here on, signals that would end this process are kept for take_stop_signal().
void hold_stop_signals();

// One that has come since the last call, or 0.
int take_stop_signal();

}  // namespace presto
