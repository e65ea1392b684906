// What Slurm checks in a plugin before it calls it, read from the file without running any of its code.
#pragma once

#include <optional>
#include <string>

namespace presto {

// A Slurm major.minor, such as 24.11. A SPANK plugin loads into no other than the one it was built for.
struct SlurmRelease {
  unsigned year = 0;
  unsigned month = 0;

  std::string str() const;
  friend bool operator==(const SlurmRelease&, const SlurmRelease&) = default;
};

struct PluginFile {
  std::string name;  // its plugin_name
  SlurmRelease release;
};

// Nothing, with errno set, if the file is unreadable or is no Slurm plugin for this kind of machine
// (ENOEXEC).
std::optional<PluginFile> read_plugin_file(const std::string& path);

}  // namespace presto
