// A thread of srun runs the relay, from just before the launch until srun exits.
#pragma once

#include <cstdint>

#include "common/messaging/relay.hpp"

namespace presto {

// Listens, and puts the port and the secret into the variables that the step gets. Throws Refusal.
void watch_step(std::uint32_t job_id, std::uint32_t step_id, const RelayedStep& step);

// When srun exits with `status`: tells what is left to tell, and returns the status to exit with.
// `has_io_files` is for --input, --output and --error.
int finish_watch(int status, bool has_io_files);

}  // namespace presto
