#include "spank/node/default_signals.hpp"

#include <sys/prctl.h>

#include <initializer_list>
#include "common/system/suspension.hpp"

namespace presto {

// The exec resets the name and the handlers anyway, so only the rest is put back.
DefaultSignals::DefaultSignals() {
  // proctrack/linuxproc signals no process that is still called slurmstepd.
  ::prctl(PR_SET_NAME, "presto-checks");
  // The task still holds slurmstepd's sockets, so slurmd would wait on one that outlived slurmstepd.
  ::prctl(PR_GET_PDEATHSIG, &parent_death_signal_);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // From 24.11 it also still has slurmstepd's handlers.
  sigset_t ending;
  ::sigemptyset(&ending);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    if (std::signal(number, SIG_DFL) == SIG_IGN) std::signal(number, SIG_IGN);
    ::sigaddset(&ending, number);
  }
  ::sigprocmask(SIG_UNBLOCK, &ending, &blocked_);
  // Slurm 25.05 starts tasks with SIGCHLD blocked, and a worker's shell script then waits for ever for its
  // child.
  ::sigdelset(&blocked_, SIGCHLD);
  pause_deadlines_while_stopped();
}

DefaultSignals::~DefaultSignals() {
  ::sigprocmask(SIG_SETMASK, &blocked_, nullptr);
  ::prctl(PR_SET_PDEATHSIG, parent_death_signal_);
}

}  // namespace presto
