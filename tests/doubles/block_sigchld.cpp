// A SPANK plugin that leaves SIGCHLD blocked in each task, as Slurm 25.05 does.
#include <csignal>

#pragma GCC visibility push(default)
extern "C" {
#include <slurm/slurm_version.h>
#include <slurm/spank.h>

extern const char plugin_name[] = "block-sigchld";
extern const char plugin_type[] = "spank";
extern const unsigned int plugin_version = SLURM_VERSION_NUMBER;
extern const unsigned int spank_plugin_version = 1;
}
#pragma GCC visibility pop

extern "C" int slurm_spank_task_init(spank_t /*spank*/, int /*count*/, char** /*arguments*/) {
  sigset_t child;
  ::sigemptyset(&child);
  ::sigaddset(&child, SIGCHLD);
  return ::sigprocmask(SIG_BLOCK, &child, nullptr);
}
