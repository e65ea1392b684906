// srun's own watch over a step, for what no node can see or mend: that some nodes have not begun, that none
// of them loads the plugin, or that srun would wait for ever for one that hangs.
#pragma once

#include "spank/submit/awaited_nodes.hpp"

namespace presto {

// Call just before the launch. A step without a container is ended if no node has shown the plugin in time.
void watch_step(const WatchedStep& step);

// Prints the start of the message with which the nodes refused the step, if they did.
void repeat_refusal();

// When srun exits with `status`: says so if workers ran and no node showed the plugin, and returns the status
// to exit with. `has_io_files` is for --input, --output and --error.
int judge_ended_step(int status, bool has_container, bool has_io_files);

}  // namespace presto
