#include "common/launch/name_fences.hpp"

#include <algorithm>

#include "common/base/format.hpp"
#include "common/base/json.hpp"

namespace presto {

std::string name_of_fence_entry(int fence, int node) {
  return text("presto-fence{}-{}", fence, node);
}

std::optional<std::string> NameFences::get(const std::string& key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? std::nullopt : std::optional(found->second);
}

void NameFences::enter() {
  ++fence_;
  nodes_collected_ = 0;
  has_published_ = false;
  entered_ = RunningClock::now();
}

bool NameFences::has_opened() {
  if (!has_published_) names_.publish(name_of_fence_entry(fence_, node_), dump_json(unpublished_));
  has_published_ = true;
  unpublished_.clear();
  for (; nodes_collected_ < nodes_; ++nodes_collected_) {
    if (nodes_collected_ == node_) continue;
    const std::optional<std::string> entry = names_.look_up(name_of_fence_entry(fence_, nodes_collected_));
    if (!entry) return false;
    values_.merge(parse_json(*entry).get<Values>());
  }
  return true;
}

std::chrono::microseconds NameFences::pause() const {
  using std::chrono::microseconds;
  const auto waited = std::chrono::duration_cast<microseconds>(RunningClock::now() - entered_);
  return std::clamp(waited / 8, microseconds(500), microseconds(50000));
}

}  // namespace presto
