// What users' steps have blamed on this node. It is their word, so it is shown and never acted on.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

#include "common/base/deadline.hpp"
#include "common/protocol/messages.hpp"

namespace presto {

class NodeHistory {
 public:
  // A file that cannot be read is logged, and the history begins anew.
  explicit NodeHistory(std::string path);

  // Logs and keeps it, unless this user has lately told of too many.
  void add(const BlameQuery& blame, uid_t user);

  // The oldest first. Of other users' entries, only root learns more than what was found and when.
  std::vector<HistoryEntry> list_for(uid_t user) const;

 private:
  void make_room();
  void save() const;

  std::string path_;
  std::vector<HistoryEntry> entries_;
  Deadline minute_{{}};  // it begins with a blame
  std::map<uid_t, std::int64_t> told_this_minute_;
};

}  // namespace presto
