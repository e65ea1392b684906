#include "common/launch/node_exchange.hpp"

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/launch/signs.hpp"

namespace presto {
namespace {

using namespace std::chrono_literals;

constexpr const char* name_of_teller = "presto-teller";
constexpr const char* waiting_at_first_fence = "first";

// For all nodes that are left to say so, and for rival claims to the telling to arrive.
constexpr std::chrono::seconds attendance_grace{2};
constexpr std::chrono::seconds awaited_nodes_poll{2};

std::string value_key(int round, char topic, int node) {
  return text("presto{}{}{}", round, topic, node);
}

std::string name_of_presence(int node) {
  return text("presto-present{}", node);
}

}  // namespace

NodeExchange::NodeExchange(Exchange* exchange, int node, int nodes, std::chrono::milliseconds timeout,
                           std::function<void()> on_waiting)
    : exchange_(exchange),
      node_(node),
      nodes_(nodes),
      timeout_(timeout),
      on_waiting_(std::move(on_waiting)),
      round_ends_(timeout),
      stopped_before_round_(RunningClock::time_stopped()) {}

void NodeExchange::put(char topic, const std::string& value) {
  const std::string key = value_key(round_, topic, node_);
  own_values_[key] = value;
  if (nodes_ > 1) exchange_->put(key, value);
}

std::optional<std::string> NodeExchange::get(int round, char topic, int node) {
  const std::string key = value_key(round, topic, node);
  if (node != node_) return exchange_->get(key);
  const auto own = own_values_.find(key);
  return own == own_values_.end() ? std::nullopt : std::optional(own->second);
}

bool NodeExchange::await_fence(const Deadline& deadline) {
  do {
    if (exchange_->await_fence(deadline.within(1s))) return true;
    on_waiting_();
  } while (!deadline.passed());
  return false;
}

// Nodes begin at different times, so here each says early that it is there, and asks srun about the others.
// Only here may it ask during a fence: slurmstepd takes nothing in while it waits for srun, and the two would
// block each other if this fence's values did not fit into a socket's buffer.
bool NodeExchange::await_first_fence() {
  if (await_fence(round_ends_.within(timeout_ / 6))) return true;
  try {
    exchange_->publish(name_of_presence(node_), waiting_at_first_fence);
  } catch (const ExchangeBroken&) {  // NOLINT(bugprone-empty-catch): srun may only be busy
  }
  if (await_fence(round_ends_)) return true;
  if (!exchange_->look_up(sign_nodes_awaited)) return false;
  const Deadline longest(longest_wait_for_nodes_to_begin);
  while (!exchange_->look_up(sign_all_begun) && !longest.passed()) {
    if (await_fence(Deadline(awaited_nodes_poll))) return true;
  }
  return await_fence(Deadline(timeout_));
}

int NodeExchange::end_round() {
  if (nodes_ > 1) {
    exchange_->enter_fence();
    if (!(round_ == 0 ? await_first_fence() : await_fence(round_ends_)))
      throw ExchangeBroken("a fence did not open");
    // A node that comes too late still opens the fence, though the others have left it.
    const bool may_be_late = round_ends_.passed() || RunningClock::time_stopped() != stopped_before_round_;
    if (may_be_late && exchange_->look_up(name_of_teller))
      throw ExchangeBroken("the other nodes have given up");
  }
  on_waiting_();
  round_ends_ = Deadline(timeout_);
  stopped_before_round_ = RunningClock::time_stopped();
  return round_++;
}

Attendance NodeExchange::find_silent_nodes() {
  const std::string me = std::to_string(node_);
  try {
    if (exchange_->look_up(name_of_teller)) {
      exchange_->publish(name_of_presence(node_), std::to_string(round_));
      return {};
    }
    // Of those that claim the telling at one time, the last has it.
    exchange_->publish(name_of_teller, me);
    exchange_->publish(name_of_presence(node_), std::to_string(round_));
    exchange_->pause(attendance_grace);
    if (exchange_->look_up(name_of_teller) != me) return {};
    std::vector<std::optional<std::string>> presence;
    std::int64_t furthest = 0;
    for (int node = 0; node < nodes_; ++node) {
      presence.push_back(exchange_->look_up(name_of_presence(node)));
      furthest = std::max(furthest, parse_integer(presence.back().value_or("")).value_or(0));
      on_waiting_();
    }
    Attendance attendance{.must_tell = true};
    for (int node = 0; node < nodes_; ++node) {
      const std::optional<std::int64_t> waits_at = parse_integer(presence[node].value_or(""));
      if (waits_at && *waits_at < furthest) attendance.behind.push_back(node);
      if (!waits_at && (!presence[node] || furthest > 0)) attendance.silent.push_back(node);
    }
    return attendance;
  } catch (const ExchangeBroken&) {
    return {.must_tell = decides(), .srun_answers = false};
  }
}

}  // namespace presto
