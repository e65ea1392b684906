// A SPANK plugin that does to a task what pyxis does, at the same moment and under the same options, with a
// folder for an image. In task_init the image's environment overwrites the job's, and the task moves into a
// user namespace and a mount namespace whose root is the image. Every path of the host is gone after that.
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/files.hpp"

#pragma GCC visibility push(default)
extern "C" {
#include <slurm/slurm_version.h>
#include <slurm/spank.h>

extern const char plugin_name[] = "enter-root";
extern const char plugin_type[] = "spank";
extern const unsigned int plugin_version = SLURM_VERSION_NUMBER;
extern const unsigned int spank_plugin_version = 1;
}
#pragma GCC visibility pop

namespace presto {
namespace {

enum ContainerOption { image_option, mounts_option };
std::array<std::string, 2> container_options;

int store_container_option(int which, const char* value, int /*remote*/) {
  container_options.at(which) = value;
  return 0;
}

void must(bool succeeded, const std::string& what) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), what);
}

void write_own_setting(const std::string& name, const std::string& value) {
  const Descriptor file(::open(("/proc/self/" + name).c_str(), O_WRONLY | O_CLOEXEC));
  must(file && write_all(file.get(), value), name);
}

// pyxis unpacks the image here. That takes for as long as the test keeps the file IMAGE.unpacking-NODE.
void await_unpacking(spank_t spank, const std::string& image) {
  std::array<char, 64> node{};
  spank_getenv(spank, "SLURMD_NODENAME", node.data(), node.size());
  const std::string mark = text("{}.unpacking-{}", image, node.data());
  for (int look = 0; look < 2400 && std::filesystem::exists(mark); ++look) ::usleep(50'000);
}

void import_environment(spank_t spank, const std::string& image) {
  for (const std::string& line : split(read_attribute(image + "/etc/environment"), '\n')) {
    const std::size_t equals = line.find('=');
    must(spank_setenv(spank, line.substr(0, equals).c_str(), line.substr(equals + 1).c_str(), 1) ==
             ESPANK_SUCCESS,
         line);
  }
}

void enter_root(const std::string& image, const std::string& mounts) {
  const std::string user = text("{0} {0} 1", ::geteuid());
  const std::string group = text("{0} {0} 1", ::getegid());
  // After slurmstepd's change of user, /proc/self is root's.
  must(::prctl(PR_SET_DUMPABLE, 1) == 0 && ::unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0, "unshare");
  write_own_setting("setgroups", "deny");
  write_own_setting("uid_map", user);
  write_own_setting("gid_map", group);
  must(::mount(image.c_str(), image.c_str(), nullptr, MS_BIND | MS_REC, nullptr) == 0, image);
  for (const std::string& mount : split("/proc:/proc,/sys:/sys,/dev:/dev," + mounts, ',')) {
    if (mount.empty()) continue;
    const std::vector<std::string> ends = split(mount, ':');
    const std::string target = image + ends.at(1);
    std::error_code raced;
    std::filesystem::create_directories(target, raced);
    const unsigned long flags = ends[0] == "tmpfs" ? 0 : MS_BIND | MS_REC;
    must(::mount(ends[0].c_str(), target.c_str(), "tmpfs", flags, nullptr) == 0, mount);
  }
  must(::chdir(image.c_str()) == 0 && ::syscall(SYS_pivot_root, ".", ".") == 0 &&
           ::umount2(".", MNT_DETACH) == 0 && ::chdir("/") == 0,
       "pivot_root");
}

}  // namespace
}  // namespace presto

extern "C" int slurm_spank_init(spank_t spank, int /*count*/, char** /*arguments*/) {
  const auto add = [&](const char* name, int which) {
    spank_option option{
        const_cast<char*>(name),       const_cast<char*>("VALUE"), const_cast<char*>(""), 1, which,
        presto::store_container_option};
    return spank_option_register(spank, &option) == ESPANK_SUCCESS;
  };
  return add("container-image", presto::image_option) && add("container-mounts", presto::mounts_option) ? 0
                                                                                                        : -1;
}

extern "C" int slurm_spank_task_init(spank_t spank, int /*count*/, char** /*arguments*/) {
  const auto& [image, mounts] = presto::container_options;
  if (image.empty()) return 0;
  try {
    presto::await_unpacking(spank, image);
    presto::import_environment(spank, image);
    presto::enter_root(image, mounts);
    return 0;
  } catch (const std::exception& fault) {
    slurm_error("enter-root: %s", fault.what());
    return -1;
  }
}
