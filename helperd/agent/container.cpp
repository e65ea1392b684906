#include "helperd/agent/container.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include "common/base/format.hpp"
#include "common/system/files.hpp"

namespace presto {
namespace {

bool lies_on_root_mount([[maybe_unused]] const std::string& path) {
#ifdef STATX_MNT_ID
  const auto mount_of = [](const char* place) {
    struct statx status {};
    return ::statx(AT_FDCWD, place, 0, STATX_MNT_ID, &status) == 0 ? status.stx_mnt_id : 0;
  };
  return mount_of("/") != 0 && mount_of("/") == mount_of(path.c_str());
#else
  return false;
#endif
}

// Such as the container's own /tmp.
bool lies_in_memory_unknown_to_host(const std::string& path, const std::string& host_mounts) {
  struct stat status {};
  struct statfs file_system {};
  if (host_mounts.empty() || ::stat(path.c_str(), &status) != 0 || ::statfs(path.c_str(), &file_system) != 0)
    return false;
  const bool is_made_for_containers = file_system.f_type == TMPFS_MAGIC ||
                                      file_system.f_type == RAMFS_MAGIC ||
                                      file_system.f_type == OVERLAYFS_SUPER_MAGIC;
  return is_made_for_containers &&
         host_mounts.find(text(" {}:{} ", major(status.st_dev), minor(status.st_dev))) == std::string::npos;
}

}  // namespace

Findings check_container(const StepDescription& step, const std::string& run_folder) {
  if (identify_root() == step.host_root) {
    if (step.container_image.empty()) return {};
    return {make_finding(Code::container_not_entered,
                         "the plugin acts before the container is entered, so it checks the host's UCX, and "
                         "the image's variables beat its own",
                         "Ask the admin to list spank_presto.so after pyxis in plugstack.conf.")};
  }
  if (run_folder.empty() ||
      !(lies_on_root_mount(run_folder) || lies_in_memory_unknown_to_host(run_folder, step.host_mounts)))
    return {};
  return {make_finding(
      Code::run_folder_in_container,
      text("the run folder {} is in the container's own root, unseen from outside", run_folder),
      "Give --presto-dir a full path, and mount it into the container, with pyxis by --container-mounts.")};
}

}  // namespace presto
