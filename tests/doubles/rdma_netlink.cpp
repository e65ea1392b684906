// For LD_PRELOAD. UCX asks the kernel's RDMA netlink whether each device is a management one. The kernel
// knows no made-up device and may have no RDMA at all, for which UCX would log two errors each time.
#include "tests/doubles/constant_answer.hpp"

ANSWER(uct_ib_device_is_smi, 0)
