// Slurm's plugin folders and plugstack.conf, read by Slurm's own rules.
#pragma once

#include <string>
#include <vector>

#include "common/model/finding.hpp"
#include "common/system/slurm_conf.hpp"

namespace presto {

// PluginDir, or the default of the Slurm on PATH.
std::vector<std::string> plugin_folders(const SlurmConf& conf);

// The first of `folders` that has `file`, joined with it. An absolute or unknown `file` comes back as it is.
std::string find_plugin(const std::string& file, const std::vector<std::string>& folders);

struct PlugstackEntry {
  std::string place;  // FILE:LINE
  bool required = false;
  std::string path;  // resolved through PluginDir
  std::vector<std::string> arguments;
};

struct Plugstack {
  std::string path;
  std::vector<PlugstackEntry> entries;  // in the order in which Slurm calls them
  Findings findings;
};

Plugstack read_plugstack(const SlurmConf& conf);

// A plugin is known by its usual file name, which a missing one still has, or by the name that it exports.
std::vector<const PlugstackEntry*> entries_of(const Plugstack& stack, const std::string& name);

}  // namespace presto
