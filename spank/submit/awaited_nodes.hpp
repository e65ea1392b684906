// Nodes that have not begun a step, because they run their Prolog or unpack an image. The others would take
// them for silent, so srun tells those to wait, and tells the user for what.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/base/deadline.hpp"

namespace presto {

struct WatchedStep {
  std::uint32_t job_id = 0;
  std::uint32_t step_id = 0;
  int nodes = 0;
  std::chrono::seconds timeout{};
  bool has_container = false;
};

// What the nodes' slurmstepds have answered to the launch.
struct TaskStarts {
  bool is_known = false;
  bool all_answered = false;
  bool some_failed = false;     // before the fork, as on an output file that cannot be opened
  std::set<std::string> nodes;  // that have answered
};

TaskStarts read_task_starts();

// Returns when every node has answered, or the step is given up. `on_look` sees each state on the way.
void await_task_starts(const WatchedStep& step, void (*on_look)(const TaskStarts&));

// pyxis unpacks an image in the tasks, after their node has answered and before our plugin's turn.
class ImageWait {
 public:
  explicit ImageWait(const WatchedStep& step);

  // Call every so often.
  void look();

 private:
  std::vector<int> nodes_that_wait() const;

  WatchedStep step_;
  bool is_over_;
  bool is_told_ = false;
  std::optional<Deadline> worth_a_word_;
  std::optional<Deadline> longest_;
};

}  // namespace presto
