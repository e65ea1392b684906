// libibverbs and libmlx5 for made-up data-direct cards, as far as the inventory asks them. The file
// /sys/class/infiniband/NAME/made_up_dma_path holds what the driver would tell of that device.
#include <infiniband/verbs.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <vector>

#pragma GCC visibility push(default)
extern "C" {

ibv_device**(ibv_get_device_list)(int* count) {
  static std::vector<ibv_device*> devices;
  for (const auto& entry : std::filesystem::directory_iterator("/sys/class/infiniband")) {
    devices.push_back(new ibv_device{});
    entry.path().filename().string().copy(devices.back()->name, IBV_SYSFS_NAME_MAX - 1);
  }
  *count = static_cast<int>(devices.size());
  return devices.data();
}

ibv_context* ibv_open_device(ibv_device* device) {
  return new ibv_context{.device = device};
}

int mlx5dv_get_data_direct_sysfs_path(ibv_context* context, char* path, std::size_t size) {
  std::ifstream file(std::filesystem::path("/sys/class/infiniband") / context->device->name /
                     "made_up_dma_path");
  return file.getline(path, static_cast<std::streamsize>(size)) ? 0 : ENODEV;
}
}
#pragma GCC visibility pop
