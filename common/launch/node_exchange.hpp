// The nodes of a step, talking in rounds. Each round ends with a fence.
#pragma once

#include <functional>
#include <map>

#include "common/launch/exchange.hpp"

namespace presto {

// Slurm's own limit on a launch normally comes first.
inline constexpr std::chrono::hours longest_wait_for_nodes_to_begin{2};

// What the nodes that are left know of each other after a fence has failed.
struct Attendance {
  bool must_tell = false;  // true on exactly one of them, and the rest is known only there
  bool srun_answers = true;
  std::vector<int> silent;  // nodes that never came to the fence
  std::vector<int> behind;  // nodes that wait at an earlier fence, which has opened for others
};

class NodeExchange {
 public:
  // With one node, `exchange` is not used and may be null. `on_waiting` is called at least once a second.
  NodeExchange(Exchange* exchange, int node, int nodes, std::chrono::milliseconds timeout,
               std::function<void()> on_waiting);

  int node() const { return node_; }
  int size() const { return nodes_; }
  bool decides() const { return node_ == 0; }

  // These throw ExchangeBroken. end_round() gives the number under which the round's values can be got.
  void put(char topic, const std::string& value);
  int end_round();
  std::optional<std::string> get(int round, char topic, int node);

  Attendance find_silent_nodes();

 private:
  bool await_fence(const Deadline& deadline);
  bool await_first_fence();

  Exchange* exchange_;
  int node_;
  int nodes_;
  std::chrono::milliseconds timeout_;
  std::function<void()> on_waiting_;
  int round_ = 0;
  // It runs from the last fence, which all nodes left together, so they also give up together.
  Deadline round_ends_;
  std::chrono::nanoseconds stopped_before_round_;
  std::map<std::string, std::string> own_values_;
};

}  // namespace presto
