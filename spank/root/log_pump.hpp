// UCX waits while the terminal that it logs to is not read, and aborts if that is gone. The user can stop or
// kill the recorder, so a thread of slurmstepd holds and empties the workers' terminals. It passes the bytes
// on unread, and drops those that the recorder does not take.
#pragma once

#include "common/system/worker_exits.hpp"

namespace presto {

// The leader sends each slot's terminal through `terminals`, with the number of the slot.
// When that socket is shut down, the thread shuts down `recorder` and ends.
void pump_logs(int terminals, int recorder, const WorkerExits& exits, int slots);

}  // namespace presto
