#pragma once

namespace presto {

// From now on this process's deadlines do not run while it is stopped. It takes the handler of SIGCONT.
void pause_deadlines_while_stopped();

}  // namespace presto
