#include "common/launch/name_fences.hpp"

#include <algorithm>

#include "common/base/format.hpp"
#include "common/base/json.hpp"

namespace presto {
namespace {

std::string name_of_entry(int fence, int node) {
  return text("presto-fence{}-{}", fence, node);
}

}  // namespace

std::optional<std::string> NameFences::get(const std::string& key) {
  const auto found = values_.find(key);
  return found != values_.end() ? found->second : names_.get(key);
}

void NameFences::enter_fence() {
  ++fence_;
  nodes_collected_ = 0;
  has_published_ = false;
  entered_ = RunningClock::now();
}

// As far as the other nodes have come. True when all have.
bool NameFences::collect() {
  if (!has_published_) names_.publish(name_of_entry(fence_, node_), dump_json(unpublished_));
  has_published_ = true;
  unpublished_.clear();
  for (; nodes_collected_ < nodes_; ++nodes_collected_) {
    if (nodes_collected_ == node_) continue;
    const std::optional<std::string> entry = names_.look_up(name_of_entry(fence_, nodes_collected_));
    if (!entry) return false;
    values_.merge(parse_json(*entry).get<Values>());
  }
  return true;
}

bool NameFences::await_fence(const Deadline& deadline) {
  using std::chrono::microseconds;
  for (;;) {
    try {
      if (collect()) return true;
    } catch (const ExchangeBroken&) {  // NOLINT(bugprone-empty-catch): srun may only be busy
    }
    if (deadline.passed()) return false;
    // The longer the wait, the less a late answer matters.
    const auto waited = std::chrono::duration_cast<microseconds>(RunningClock::now() - entered_);
    names_.pause(std::clamp(waited / 10, microseconds(400), microseconds(50000)));
  }
}

}  // namespace presto
