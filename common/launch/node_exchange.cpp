#include "common/launch/node_exchange.hpp"

#include <algorithm>
#include <utility>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/launch/signs.hpp"

namespace presto {
namespace {

using namespace std::chrono_literals;

constexpr const char* name_of_giving_up = "presto-given-up";
constexpr const char* name_of_teller = "presto-teller";

// A node's presence is the number of the fence at which it gave up, waiting_at_first_fence, or this.
constexpr const char* too_late_for_fence = "late";

// For all nodes that are left to say so, and for rival claims to the telling to arrive.
constexpr std::chrono::seconds attendance_grace{2};
constexpr std::chrono::seconds awaited_nodes_poll{2};

std::string value_key(int round, char topic, int node) {
  return text("presto{}{}{}", round, topic, node);
}

}  // namespace

NodeExchange::NodeExchange(Exchange* exchange, int node, int nodes, int workers,
                           std::chrono::milliseconds timeout, std::function<void()> on_waiting)
    : exchange_(exchange),
      node_(node),
      nodes_(nodes),
      timeout_(timeout),
      margin_(std::min<std::chrono::milliseconds>(timeout / 12, 1s)),
      on_waiting_(std::move(on_waiting)),
      last_entry_(timeout),
      last_wait_(timeout + margin_),
      others_wait_{last_entry_} {
  if (nodes > 1 && suits_name_fences(nodes, workers)) name_fences_.emplace(*exchange, node, nodes);
}

// The exchange gives a request a few seconds, and a busy node has the whole timeout.
template <typename Request>
auto NodeExchange::insist(const Deadline& deadline, Request request) {
  for (;; pause_until(Deadline(100ms))) {
    try {
      return request();
    } catch (const ExchangeBroken&) {
      if (deadline.passed()) throw;
    }
  }
}

// Notes whether it is srun that holds this node up.
template <typename Request>
auto NodeExchange::ask_srun(Request request, bool slurmstepd_has_answered) {
  const bool can_be_srun = slurmstepd_has_answered || slurmstepd_answers(Deadline(0ms));
  const Deadline promptly(timeout_ / 2);
  srun_has_stalled_ = can_be_srun;  // should the request throw
  auto answer = request();
  srun_has_stalled_ = can_be_srun && promptly.passed();
  return answer;
}

bool NodeExchange::is_shown(const char* sign, const Deadline& deadline) {
  return insist(deadline, [&] { return ask_srun([&] { return exchange_->look_up(sign).has_value(); }); });
}

void NodeExchange::start_deadlines() {
  last_entry_ = Deadline(timeout_);
  last_wait_ = Deadline(timeout_ + margin_);
}

void NodeExchange::pause_until(const Deadline& deadline) {
  for (; !deadline.passed(); on_waiting_())
    exchange_->pause(std::chrono::milliseconds(std::min(deadline.milliseconds_left(), 1000)));
}

void NodeExchange::put(char topic, const std::string& value) {
  const std::string key = value_key(round_, topic, node_);
  own_values_[key] = value;
  if (name_fences_) return name_fences_->put(key, value);
  if (nodes_ > 1) insist(last_entry_, [&] { exchange_->put(key, value); });
}

std::optional<std::string> NodeExchange::get(int round, char topic, int node) {
  const std::string key = value_key(round, topic, node);
  if (node != node_ && name_fences_) return name_fences_->get(key);
  if (node != node_) return insist(last_entry_, [&] { return exchange_->get(key); });
  const auto own = own_values_.find(key);
  return own == own_values_.end() ? std::nullopt : std::optional(own->second);
}

void NodeExchange::show(const std::string& sign, const std::string& value) {
  if (exchange_ == nullptr) return;
  try {
    ask_srun([&] {
      exchange_->publish(sign, value);
      return true;
    });
  } catch (const ExchangeBroken&) {  // NOLINT(bugprone-empty-catch)
  }
}

bool NodeExchange::fence_opens_by(const Deadline& deadline) {
  if (!name_fences_) return exchange_->await_fence(deadline);
  for (;; exchange_->pause(name_fences_->pause())) {
    try {
      if (slurmstepd_answers(Deadline(0ms)) && ask_srun([&] { return name_fences_->has_opened(); }, true))
        return true;
    } catch (const ExchangeBroken&) {  // NOLINT(bugprone-empty-catch): srun may only be busy
    }
    if (deadline.passed()) return false;
  }
}

bool NodeExchange::await_fence(const Deadline& deadline) {
  do {
    if (fence_opens_by(deadline.within(1s))) return true;
    on_waiting_();
  } while (!deadline.passed());
  return false;
}

// True if the fence opens meanwhile. The names go with srun, should it die.
bool NodeExchange::await_nodes_to_begin() {
  const Deadline longest(longest_wait_for_nodes_to_begin);
  while (!longest.passed() && is_shown(sign_nodes_awaited, Deadline(timeout_)) &&
         !is_shown(sign_all_begun, Deadline(timeout_))) {
    if (await_fence(Deadline(awaited_nodes_poll))) return true;
  }
  return false;
}

// Nodes begin at different times, so here each says early that it is there, and asks srun about the others.
// Only here may it ask during a fence: slurmstepd takes nothing in while it waits for srun, and the two would
// block each other if this fence's values did not fit into a socket's buffer.
bool NodeExchange::await_first_fence() {
  if (await_fence(last_entry_.within(timeout_ / 6))) return true;
  show(name_of_presence(node_), waiting_at_first_fence);
  if (await_fence(last_entry_)) return true;
  if (is_shown(sign_nodes_awaited, last_wait_)) {
    if (await_nodes_to_begin()) return true;
    start_deadlines();
  }
  return await_fence(last_wait_);
}

void NodeExchange::expect_that_none_gave_up() {
  others_gave_up_ = is_shown(name_of_giving_up, last_wait_);
  if (others_gave_up_) throw ExchangeBroken("the other nodes have given up");
}

void NodeExchange::pass_fence() {
  // Entering would open the fence for this node alone.
  if (last_entry_.passed()) throw ExchangeBroken("this node is too late");
  if (others_wait_.may_have_passed()) expect_that_none_gave_up();
  const EarliestDeadline in_next_round{Deadline(timeout_)};
  name_fences_ ? name_fences_->enter() : exchange_->enter_fence();
  is_in_fence_ = true;
  if (!(round_ == 0 ? await_first_fence() : await_fence(last_wait_)))
    throw ExchangeBroken("a fence did not open");
  if (others_wait_.may_have_passed()) {
    pause_until(Deadline(2 * margin_));  // any node for which the fence opened too late has said so by then
    expect_that_none_gave_up();
  }
  is_in_fence_ = false;
  others_wait_ = in_next_round;
}

int NodeExchange::end_round() {
  const Deadline shows_presence = last_entry_.within(timeout_ / 6);
  if (nodes_ > 1) pass_fence();
  on_waiting_();
  start_deadlines();
  // Or srun would go on to tell the user of a wait that is over.
  if (round_ == 0 && nodes_ > 1 && shows_presence.passed()) show(sign_all_begun);
  return round_++;
}

bool NodeExchange::slurmstepd_answers(const Deadline& deadline) {
  try {
    if (!srun_has_stalled_) insist(deadline, [&] { exchange_->get(value_key(round_, '-', node_)); });
    return true;
  } catch (const ExchangeBroken&) {
    return false;
  }
}

// The first node tells if it waited like the others, as it also does when srun is silent. Otherwise all claim
// the telling, and the last claim holds.
bool NodeExchange::is_chosen_to_tell() {
  const std::string me = std::to_string(node_);
  if (const std::optional<std::string> teller = exchange_->look_up(name_of_teller)) return teller == me;
  const bool first_node_tells =
      parse_integer(exchange_->look_up(name_of_presence(0)).value_or("")).has_value();
  if (first_node_tells && !decides()) return false;
  exchange_->publish(name_of_teller, me);
  if (first_node_tells) return true;
  pause_until(Deadline(attendance_grace));
  return exchange_->look_up(name_of_teller) == me;
}

Attendance NodeExchange::read_attendance() {
  // If the fence has opened after all, a node that says nothing has gone on. The first fence may also have
  // been opened by a node that began late.
  const bool has_opened = is_in_fence_ && (round_ > 0 || srun_has_stalled_) && fence_opens_by(Deadline(0ms));
  if (has_opened) pause_until(Deadline(attendance_grace + 2 * margin_));
  std::vector<std::string> presence;
  std::int64_t furthest = -1;
  for (int node = 0; node < nodes_; ++node) {
    const std::string gone_on = has_opened ? std::to_string(round_ + 1) : "";
    presence.push_back(exchange_->look_up(name_of_presence(node)).value_or(gone_on));
    furthest = std::max(furthest, parse_integer(presence.back()).value_or(-1));
    on_waiting_();
  }
  Attendance attendance{.must_tell = true};
  for (int node = 0; node < nodes_; ++node) {
    const std::optional<std::int64_t> gave_up_at = parse_integer(presence[node]);
    if (gave_up_at && *gave_up_at < furthest && !name_fences_) attendance.behind.push_back(node);
    const bool is_missed = presence[node] == waiting_at_first_fence ? furthest > 0 : furthest >= 0;
    if (presence[node] == too_late_for_fence || (!gave_up_at && is_missed)) attendance.silent.push_back(node);
  }
  return attendance;
}

Attendance NodeExchange::find_silent_nodes() {
  if (!others_gave_up_) pause_until(last_wait_);  // or they would be taken for silent
  const bool is_blameless = is_in_fence_ || srun_has_stalled_;
  try {
    exchange_->publish(name_of_presence(node_), is_blameless ? std::to_string(round_) : too_late_for_fence);
    exchange_->publish(name_of_giving_up, "1");
    pause_until(Deadline(attendance_grace));
    return is_chosen_to_tell() ? read_attendance() : Attendance{};
  } catch (const ExchangeBroken&) {
    srun_has_stalled_ = true;
    // The request waits for srun, and then stops a late node. The first node ends the step instead.
    if (!decides() && !std::exchange(has_left_word_, true)) show(name_of_giving_up);
    return {.srun_answers = false};
  }
}

}  // namespace presto
