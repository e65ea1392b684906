#pragma once

#include "common/system/line_channel.hpp"

namespace presto {

// Answers each line "SLOT PCI" with "SLOT PERCENT MIB", or with "SLOT" where NVML does not tell. Returns when
// the recorder has left, and at once without NVML.
void tell_gpu_use(LineChannel& recorder);

}  // namespace presto
