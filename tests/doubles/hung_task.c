// A SPANK plugin in whose task_init the task with the number $HUNG_TASK hangs for two minutes.
#include <slurm/spank.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#pragma GCC visibility push(default)
SPANK_PLUGIN(hung_task, 1)

int slurm_spank_task_init(spank_t spank, int count, char** arguments) {
  (void)count;
  (void)arguments;
  char chosen[16];
  uint32_t task = 0;
  if (spank_getenv(spank, "HUNG_TASK", chosen, sizeof chosen) == ESPANK_SUCCESS &&
      spank_get_item(spank, S_TASK_GLOBAL_ID, &task) == ESPANK_SUCCESS && task == strtoul(chosen, NULL, 10))
    sleep(120);
  return ESPANK_SUCCESS;
}
