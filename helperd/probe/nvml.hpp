// Calls into NVML by name. There is no header to build against, so the arguments give a function its type.
#pragma once

#include <dlfcn.h>

namespace presto {

// The numbers of nvml.h.
enum NvmlResult { nvml_success = 0, nvml_no_function = 13, nvml_gpu_is_lost = 15, nvml_versions_differ = 18 };

struct Nvml {
  void* library;

  template <typename... Arguments>
  int operator()(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(::dlsym(library, name));
    return function != nullptr ? function(arguments...) : nvml_no_function;
  }
};

}  // namespace presto
