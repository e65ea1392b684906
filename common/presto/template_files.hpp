// A config folder in memory: read whole from the template, written whole for a worker.
#pragma once

#include <map>
#include <string>

#include "common/model/finding.hpp"

namespace presto {

inline constexpr std::size_t max_template_entries = 2000;
inline constexpr std::size_t max_template_bytes = std::size_t{64} << 20U;

struct TemplateEntry {
  bool is_folder = false;
  std::string content;
  bool is_program = false;
};

// By relative path, so a folder comes before what it holds. "" is the template itself.
using TemplateFiles = std::map<std::string, TemplateEntry>;

// Throws Refusal if `run_folder`, which need not exist yet, is the template or lies in it.
void check_run_folder_outside(const std::string& template_folder, const std::string& run_folder);

// Follows links. What is left out is told in `findings`; throws Refusal if the template cannot be copied.
TemplateFiles read_template(const std::string& template_folder, const std::string& run_folder,
                            Findings& findings);

// Makes etc, data and tmp in `folder`. Only their owner can read them. Throws Refusal.
void write_server_folder(const TemplateFiles& etc, const std::string& folder);

// Whether `path` is `folder` or lies below it, once links are followed. Neither need exist.
bool lies_within(const std::string& path, const std::string& folder);

}  // namespace presto
