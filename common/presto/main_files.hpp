// config.properties and node.properties of a template, while they are edited for a worker or a coordinator.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/presto/config_keys.hpp"
#include "common/presto/config_overrides.hpp"
#include "common/presto/properties.hpp"
#include "common/presto/template_files.hpp"

namespace presto {

inline constexpr const char* config_file = "config.properties";
inline constexpr const char* node_file = "node.properties";

struct MainFiles {
  Engine engine = Engine::native;
  std::string folder;  // the template with a last slash, for findings
  Properties config;
  Properties node;
  Environment variables;  // that a native worker will have; get() fills them in as it would

  static const char* file_of(std::string_view key) {
    return key.starts_with("node.") ? node_file : config_file;
  }
  std::string path_of(std::string_view key) const { return folder + file_of(key); }
  std::optional<std::string> get(std::string_view key) const;
  Findings apply(const ConfigKey& key);
};

// Puts `overrides` into `files`, and reads the two. The caller will set the keys in `replaced`.
// Throws Refusal if a file is missing.
MainFiles open_main_files(TemplateFiles& files, Engine engine, const std::string& template_folder,
                          const ConfigOverrides& overrides, Findings& findings,
                          const std::set<std::string>& replaced = {}, Environment variables = {});

// Puts the two back. Catalogs and the like stay byte for byte, unless the engine would misread them.
Findings close_main_files(const MainFiles& edited, TemplateFiles& files);

}  // namespace presto
