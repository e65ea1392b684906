#include "helperd/installed/plugin_file.hpp"

#include <cerrno>
#include <cstdint>
#include <cstring>

#include "common/base/format.hpp"
#include "helperd/host/elf_file.hpp"

namespace presto {

std::string SlurmRelease::str() const {
  return text("{}.{:02}", year, month);
}

std::optional<PluginFile> read_plugin_file(const std::string& path) {
  const std::optional<ElfFile> file = ElfFile::open(path);
  if (!file) return std::nullopt;
  const std::string name = up_to_null(file->exported_bytes("plugin_name"));
  const std::string version_bytes = file->exported_bytes("plugin_version");
  std::uint32_t version = 0;
  if (name.empty() || version_bytes.size() != sizeof version) {
    errno = ENOEXEC;
    return std::nullopt;
  }
  std::memcpy(&version, version_bytes.data(), sizeof version);
  return PluginFile{name, {version >> 16 & 0xff, version >> 8 & 0xff}};
}

}  // namespace presto
