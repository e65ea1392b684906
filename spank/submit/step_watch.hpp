// srun's own watch over a step, for what no node can see or mend: that Slurm has yet to start some nodes'
// tasks, that none of them loads the plugin, or that srun would wait for ever for one that hangs.
#pragma once

#include <chrono>
#include <optional>

namespace presto {

// Call just before the launch. If no node has shown the plugin `patience` after the tasks were started, the
// step is ended.
void watch_step(std::optional<std::chrono::seconds> patience);

// Prints the start of the message with which the nodes refused the step, if they did.
void repeat_refusal();

// When srun exits with `status`: says so if no node showed the plugin, and returns the status to exit with.
int judge_ended_step(int status);

}  // namespace presto
