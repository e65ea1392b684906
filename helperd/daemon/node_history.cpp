#include "helperd/daemon/node_history.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <ctime>
#include <map>
#include <utility>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/system/files.hpp"
#include "helperd/daemon/log.hpp"
#include "helperd/daemon/private_file.hpp"

namespace presto {
namespace {

constexpr std::size_t max_history_entries = 200;
constexpr int entries_of_user_a_minute = 30;

}  // namespace

NodeHistory::NodeHistory(std::string path) : path_(std::move(path)) {
  try {
    if (const auto bytes = read_file(path_, max_answer_bytes / 2)) parse_json(*bytes).get_to(entries_);
  } catch (const std::exception&) {
    entries_.clear();
    log_line(path_ + " is damaged, so the history begins anew");
  }
}

void NodeHistory::add(const BlameQuery& blame, uid_t user) {
  if (minute_.passed()) {
    minute_ = Deadline(std::chrono::minutes(1));
    told_this_minute_.clear();
  }
  if (++told_this_minute_[user] > entries_of_user_a_minute) return;
  const HistoryEntry entry{std::time(nullptr),
                           code_name(blame.finding),
                           std::string(name_of(blame.finding.severity)),
                           blame.job_id,
                           blame.step_id,
                           user,
                           blame.finding.message};
  log_line(text("step {}.{} of user {} blames this node: {}: {} [{}]", blame.job_id, blame.step_id, user,
                entry.severity, blame.finding.message, entry.code));
  while (entries_.size() >= max_history_entries) make_room();
  entries_.push_back(entry);
  save();
}

// No user can push out what others have seen, and no flood of warnings an error.
void NodeHistory::make_room() {
  std::map<std::uint32_t, std::size_t> counts;
  for (const HistoryEntry& entry : entries_) ++counts[entry.user_id.value_or(0)];
  entries_.erase(std::ranges::max_element(entries_, {}, [&](const HistoryEntry& entry) {
    return std::pair(counts[entry.user_id.value_or(0)], entry.severity != "error");
  }));
}

void NodeHistory::save() const {
  const std::string draft = path_ + '~';
  const Descriptor file = open_private_file(draft, O_WRONLY | O_TRUNC);
  if (file && write_all(file.get(), dump_json(entries_)) && ::rename(draft.c_str(), path_.c_str()) == 0)
    return;
  const std::string why = describe_errno(errno);
  log_line(text("cannot write {}, so a restart will lose the latest history: {}", path_, why));
}

std::vector<HistoryEntry> NodeHistory::list_for(uid_t user) const {
  std::vector<HistoryEntry> shown = entries_;
  for (HistoryEntry& entry : shown) {
    if (user != 0 && entry.user_id != user) entry = {entry.time, entry.code, entry.severity};
  }
  return shown;
}

}  // namespace presto
