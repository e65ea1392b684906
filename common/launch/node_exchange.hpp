// The nodes of a step, talking in rounds. Each round ends with a fence.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "common/launch/name_fences.hpp"

namespace presto {

// Slurm's own limit on a launch normally comes first.
inline constexpr std::chrono::hours longest_wait_for_nodes_to_begin{2};

// What the nodes that are left know of each other after a fence has failed.
struct Attendance {
  bool srun_answers = true;  // if not, nothing else is known
  bool must_tell = false;    // true on exactly one of them, and the rest is known only there
  std::vector<int> silent;   // nodes that did not come to the fence in time
  std::vector<int> behind;   // nodes to which slurmd did not bring a fence that had opened for others
};

// A node must enter a fence within the timeout, and those in it wait a margin longer. So a fence fails for
// all nodes or for none, as long as Slurm's messages take less than that margin.
class NodeExchange {
 public:
  // With one node, `exchange` may be null. `on_waiting` is called every few seconds.
  NodeExchange(Exchange* exchange, int node, int nodes, int workers, std::chrono::milliseconds timeout,
               std::function<void()> on_waiting);

  int node() const { return node_; }
  int size() const { return nodes_; }
  bool decides() const { return node_ == 0; }

  // These throw ExchangeBroken. end_round() gives the number under which the round's values can be got.
  void put(char topic, const std::string& value);
  int end_round();
  std::optional<std::string> get(int round, char topic, int node);

  // For srun's watch, which does without a sign that does not reach it.
  void show(const std::string& sign, const std::string& value = "1");

  // After ExchangeBroken, and in this order, since a request to a silent srun also silences slurmstepd.
  bool slurmstepd_answers(const Deadline& deadline);
  Attendance find_silent_nodes();

  void pause_until(const Deadline& deadline);

 private:
  // Tells whether other nodes' deadlines may have passed, which began when they left the last fence. This
  // node knows only that that was after it had entered, and their clocks may have run while its own stood.
  struct EarliestDeadline {
    Deadline deadline;
    std::chrono::nanoseconds stopped = RunningClock::time_stopped();

    bool may_have_passed() const { return deadline.passed() || RunningClock::time_stopped() != stopped; }
  };

  template <typename Request>
  auto insist(const Deadline& deadline, Request request);
  template <typename Request>
  auto ask_srun(Request request, bool slurmstepd_has_answered = false);
  bool is_shown(const char* sign, const Deadline& deadline);
  void start_deadlines();
  void expect_that_none_gave_up();
  void pass_fence();
  bool fence_opens_by(const Deadline& deadline);
  bool await_fence(const Deadline& deadline);
  bool await_first_fence();
  bool await_nodes_to_begin();
  bool is_chosen_to_tell();
  Attendance read_attendance();

  Exchange* exchange_;
  std::optional<NameFences> name_fences_;  // else the fences are the exchange's own
  int node_;
  int nodes_;
  std::chrono::milliseconds timeout_;
  std::chrono::milliseconds margin_;
  std::function<void()> on_waiting_;
  int round_ = 0;
  Deadline last_entry_;
  Deadline last_wait_;
  EarliestDeadline others_wait_;
  bool is_in_fence_ = false;
  bool others_gave_up_ = false;
  bool has_left_word_ = false;
  bool srun_has_stalled_ = false;
  std::map<std::string, std::string> own_values_;
};

}  // namespace presto
