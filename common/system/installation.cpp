#include "common/system/installation.hpp"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

namespace presto {
namespace {

// The main program's link map has no name; a shared object's has the path it was loaded by.
std::filesystem::path own_file() {
  static const char marker = 0;
  Dl_info info{};
  void* extra = nullptr;
  ::dladdr1(&marker, &info, &extra, RTLD_DL_LINKMAP);
  const auto* map = static_cast<const link_map*>(extra);
  const bool is_shared_object = map != nullptr && map->l_name[0] != '\0';
  std::error_code ignored;
  return std::filesystem::canonical(is_shared_object ? map->l_name : "/proc/self/exe", ignored);
}

}  // namespace

std::string installation_prefix() {
  const std::filesystem::path folder = own_file().parent_path();
  const bool two_deep =
      folder.string().ends_with(PRESTO_PLUGIN_DIR) || folder.string().ends_with(PRESTO_PROBE_DIR);
  return two_deep ? folder.parent_path().parent_path() : folder.parent_path();
}

std::string installed_probe_path() {
  return std::filesystem::path(installation_prefix()) / PRESTO_PROBE_DIR / "presto-probe";
}

std::string installed_agent_path() {
  return std::filesystem::path(installation_prefix()) / PRESTO_PROBE_DIR / "presto-agent";
}

std::string installed_plugin_path() {
  return std::filesystem::path(installation_prefix()) / PRESTO_PLUGIN_DIR / "spank_presto.so";
}

}  // namespace presto
