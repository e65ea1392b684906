#include "common/system/suspension.hpp"

#include <csignal>

#include "common/base/deadline.hpp"

namespace presto {

void pause_deadlines_while_stopped() {
  struct sigaction action {};
  action.sa_handler = [](int) { RunningClock::note_resumed(); };
  action.sa_flags = SA_RESTART;
  RunningClock::now();
  ::sigaction(SIGCONT, &action, nullptr);
  sigset_t resume;
  ::sigemptyset(&resume);
  ::sigaddset(&resume, SIGCONT);
  ::sigprocmask(SIG_UNBLOCK, &resume, nullptr);
}

}  // namespace presto
