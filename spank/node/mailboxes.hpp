// How the tasks of one node and their leader talk: memory that slurmstepd maps and its forks share. It needs
// no path or descriptor, so it works inside a container, and the exec takes it away.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "common/base/deadline.hpp"

namespace presto {

class Mailboxes {
 public:
  enum class To { leader, task };

  explicit Mailboxes(int tasks);  // for the life of the process

  // A mailbox holds two messages, which is the most that common/launch ever leaves unread.
  void post(To direction, int slot, std::string_view message) const;
  std::optional<std::string> await(To direction, int slot, const Deadline& deadline) const;
  bool is_empty(To direction, int slot) const;

  // True for the first task that asks, which then starts the leader.
  bool claim_leadership() const;
  bool has_leader() const;

  // The leader counts up while it waits for other nodes, and the tasks wait for as long as it does.
  void show_leader_alive() const;
  unsigned leader_signs_of_life() const;

  void note_task_pid(int slot, pid_t pid) const;
  pid_t task_pid(int slot) const;  // 0 if it is not known

  // For slurmstepd, whose hooks may each run in a fork of their own: how many tasks have ended with this one.
  int count_exit(bool failed) const;
  bool any_failed() const;

 private:
  struct Mailbox;
  struct Shared;
  Mailbox& mailbox(To direction, int slot) const;

  Shared* shared_;
};

}  // namespace presto
