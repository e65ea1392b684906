#include "helperd/probe/gpu_use.hpp"

#include <dlfcn.h>

#include <array>
#include <cstdint>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "helperd/probe/nvml.hpp"

namespace presto {

void tell_gpu_use(LineChannel& recorder) {
  const Nvml nvml{::dlopen("libnvidia-ml.so.1", RTLD_LAZY)};
  const auto succeeds = [&](const char* name, auto... arguments) {
    return nvml(name, arguments...) == nvml_success;
  };
  if (nvml.library == nullptr || !succeeds("nvmlInit_v2")) return;
  while (const auto line = recorder.receive(Deadline(std::chrono::hours(24)))) {
    const std::vector<std::string> words = split(*line, ' ');
    void* gpu = nullptr;
    std::array<unsigned, 2> percent{};     // of the time with a kernel, and with memory traffic
    std::array<std::uint64_t, 3> bytes{};  // total, free and used
    const bool is_told = succeeds("nvmlDeviceGetHandleByPciBusId_v2", words.at(1).c_str(), &gpu) &&
                         succeeds("nvmlDeviceGetUtilizationRates", gpu, percent.data()) &&
                         succeeds("nvmlDeviceGetMemoryInfo", gpu, bytes.data());
    recorder.send(is_told ? text("{} {} {}", words[0], percent[0], bytes[2] >> 20U) : words[0]);
  }
}

}  // namespace presto
