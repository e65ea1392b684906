// When a node's last worker has ended: the lease goes, the rails' counters are read and judged, and the
// record is completed.
//
// Only slurmstepd is left by then, and it is root. So the leader leaves a note in a socket, and a child of
// slurmstepd reads it after it has become the user.
#pragma once

#include "common/step/node_report.hpp"
#include "spank/node/task.hpp"

namespace presto {

void open_after_run_channel(Step& step);
void leave_after_run_note(const Task& leader, const NodeReport& report);
void note_task_exit(spank_t spank, Step& step);

}  // namespace presto
