// What a worker's command has started and not waited for, as a script without exec does at SIGTERM.
#pragma once

#include <string>
#include <vector>

namespace presto {

// Gives this user's processes that began with all of `entries` ("NAME=VALUE") a moment to end, and kills the
// rest. Returns the names of their programs.
std::vector<std::string> end_leftover_processes(const std::vector<std::string>& entries);

// Slurm signals every process of a step. SIGTERM would thus end the program that mounts an Apptainer image,
// and a server that is still shutting down would crash. This leaves a child that passes SIGWINCH on as
// SIGTERM to the program that this process becomes, and to all that it starts.
void pass_on_stop_signal();

}  // namespace presto
