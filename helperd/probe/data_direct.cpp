#include "helperd/probe/data_direct.hpp"

#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <span>

#include "common/base/format.hpp"
#include "common/system/descriptor.hpp"

namespace presto {

bool print_data_direct_paths() {
  void* verbs = ::dlopen("libibverbs.so.1", RTLD_NOW | RTLD_GLOBAL);
  void* mlx5 = ::dlopen("libmlx5.so.1", RTLD_NOW);
  if (verbs == nullptr || mlx5 == nullptr) return false;
  const auto list_devices = reinterpret_cast<ibv_device** (*)(int*)>(::dlsym(verbs, "ibv_get_device_list"));
  const auto open_device = reinterpret_cast<decltype(&ibv_open_device)>(::dlsym(verbs, "ibv_open_device"));
  const auto path_of = reinterpret_cast<int (*)(ibv_context*, char*, std::size_t)>(
      ::dlsym(mlx5, "mlx5dv_get_data_direct_sysfs_path"));
  if (list_devices == nullptr || open_device == nullptr || path_of == nullptr) return false;
  int count = 0;
  ibv_device** devices = list_devices(&count);
  if (devices == nullptr) return false;
  // The process ends next, and the devices close with it.
  for (ibv_device* device : std::span(devices, static_cast<std::size_t>(count))) {
    ibv_context* context = open_device(device);
    std::array<char, PATH_MAX> path{};
    if (context != nullptr && path_of(context, path.data(), path.size() - 1) == 0)
      write_all(STDOUT_FILENO, text("{} {}\n", static_cast<const char*>(device->name), path.data()));
  }
  return true;
}

}  // namespace presto
