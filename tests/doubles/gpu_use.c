// NVML as far as the record uses it. The GPU at bus B is B percent busy and holds B GiB. While the file
// HANG exists, no answer comes.
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

int nvmlInit_v2(void) {
  return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* pci, intptr_t* handle) {
  while (access(HANG, F_OK) == 0) sleep(1);
  *handle = strtol(pci + sizeof "0000", NULL, 16);
  return 0;
}

int nvmlDeviceGetUtilizationRates(intptr_t handle, unsigned* percent) {
  *percent = (unsigned)handle;
  return 0;
}

int nvmlDeviceGetMemoryInfo(intptr_t handle, uint64_t* total_free_used) {
  total_free_used[2] = (uint64_t)handle << 30;
  return 0;
}
