#include "spank/node/container.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <string_view>

#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include "common/base/format.hpp"
#include "common/system/files.hpp"

namespace presto {
namespace {

bool container_is_asked_for = false;
std::string image_asked_for;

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

std::pair<dev_t, ino_t> root_folder() {
  struct stat root {};
  ::stat("/", &root);
  return {root.st_dev, root.st_ino};
}

// Such as the container's own /tmp.
bool lies_in_memory_unknown_to_host(const std::string& path, const RootIdentity& host) {
  struct stat status {};
  struct statfs file_system {};
  if (host.mounts.empty() || ::stat(path.c_str(), &status) != 0 || ::statfs(path.c_str(), &file_system) != 0)
    return false;
  const bool is_made_for_containers = file_system.f_type == TMPFS_MAGIC ||
                                      file_system.f_type == RAMFS_MAGIC ||
                                      file_system.f_type == OVERLAYFS_SUPER_MAGIC;
  return is_made_for_containers &&
         host.mounts.find(text(" {}:{} ", major(status.st_dev), minor(status.st_dev))) == std::string::npos;
}

}  // namespace

void note_container_option(spank_t spank) {
  char** variables = nullptr;
  if (spank_get_item(spank, S_JOB_ENV, &variables) != ESPANK_SUCCESS) return;
  for (; variables != nullptr && *variables != nullptr; ++variables) {
    const std::string_view entry = *variables;
    const std::string_view name = entry.substr(0, entry.find('='));
    const bool names_image = name.ends_with("_container_image");
    if (!name.starts_with("_SLURM_SPANK_OPTION_") || !(names_image || name.ends_with("_container_name")))
      continue;
    container_is_asked_for = true;
    if (names_image || image_asked_for.empty()) image_asked_for = entry.substr(entry.find('=') + 1);
  }
}

const std::string& container_image() {
  return image_asked_for;
}

RootIdentity identify_root() {
  return {root_folder(), read_file("/proc/self/mountinfo", std::size_t{16} << 20U).value_or("")};
}

Findings check_container(const RootIdentity& host_root, const std::string& run_folder) {
  if (root_folder() == host_root.folder) {
    if (!container_is_asked_for) return {};
    return {make_finding(Code::container_not_entered,
                         "the plugin acts before the container is entered, so it checks the host's UCX, and "
                         "the image's variables beat its own",
                         "Ask the admin to list spank_presto.so after pyxis in plugstack.conf.")};
  }
  if (run_folder.empty() ||
      !(lies_on_root_mount(run_folder) || lies_in_memory_unknown_to_host(run_folder, host_root)))
    return {};
  return {make_finding(
      Code::run_folder_in_container,
      text("the run folder {} is in the container's own root, unseen from outside", run_folder),
      "Give --presto-dir a full path, and mount it into the container, with pyxis by --container-mounts.")};
}

}  // namespace presto
