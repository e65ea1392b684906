#include "helperd/site/file_access.hpp"

#include <algorithm>
#include <filesystem>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"

namespace presto {

std::vector<PathStatus> way_to(const std::string& file) {
  namespace fs = std::filesystem;
  std::vector<PathStatus> way;
  std::error_code absent;
  for (const fs::path& start : {fs::canonical(file, absent), fs::absolute(file, absent)}) {
    for (fs::path path = start; path.has_relative_path(); path = path.parent_path()) {
      PathStatus step{fs::canonical(path, absent)};
      const bool is_new = std::ranges::find(way, step.path, &PathStatus::path) == way.end();
      if (is_new && ::stat(step.path.c_str(), &step.status) == 0) way.push_back(std::move(step));
    }
  }
  return way;
}

std::string commands_to_open(const std::string& file, mode_t needed) {
  std::error_code absent;
  const std::string target = std::filesystem::canonical(file, absent);
  if (absent) return {};
  std::vector<std::string> commands;
  for (const auto& [path, status] : way_to(file)) {
    const mode_t lacking = (path == target ? needed : S_IXOTH) & ~status.st_mode;
    if (lacking == 0) continue;
    commands.push_back(text("chmod o+{}{} {}", (lacking & S_IROTH) != 0 ? "r" : "",
                            (lacking & S_IXOTH) != 0 ? "x" : "", path));
  }
  return join(commands, " and ");
}

Findings site_file_access(const std::string& file, bool may_be_moved) {
  const std::string commands = commands_to_open(file, S_IROTH);
  if (commands.empty()) return {};
  struct stat status {};
  const bool is_readable_once_moved =
      may_be_moved && ::stat(file.c_str(), &status) == 0 && (status.st_mode & S_IROTH) != 0;
  return {make_finding(Code::config_unreadable, error_unless(is_readable_once_moved),
                       text("ordinary users cannot read {}, and presto-helperd runs as one", file),
                       text("Run {}. The file holds no secrets.", commands))};
}

Findings access_findings(const std::string& file, mode_t needed, Finding if_closed, uid_t trusted_owner) {
  Findings findings;
  if (const std::string commands = commands_to_open(file, needed); !commands.empty()) {
    if_closed.fix = text("Run {}.", commands);
    findings += std::move(if_closed);
  }
  for (const auto& [path, status] : way_to(file)) {
    // In a sticky folder, nobody can replace another's file.
    const mode_t mode = S_ISDIR(status.st_mode) && (status.st_mode & S_ISVTX) != 0 ? 0 : status.st_mode;
    if ((mode & S_IWOTH) != 0) {
      findings += make_finding(Code::plugin_writable,
                               text("every user can change {}, and so what runs in others' jobs", path),
                               text("Run chmod go-w {}, or install elsewhere.", path));
    } else if ((status.st_uid != 0 && status.st_uid != trusted_owner) ||
               ((mode & S_IWGRP) != 0 && status.st_gid != 0)) {
      findings +=
          make_finding(Code::plugin_writable, Severity::warning,
                       text("users other than root can change {}, and so what runs in others' jobs", path),
                       text("Run chown root {0} and chmod go-w {0}, or install elsewhere.", path));
    }
  }
  return findings;
}

}  // namespace presto
