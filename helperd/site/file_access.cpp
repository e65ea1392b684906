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

Findings site_file_access(const std::string& file, bool may_be_draft) {
  const std::string commands = commands_to_open(file, S_IROTH);
  if (commands.empty()) return {};
  struct stat status {};
  const bool is_draft = may_be_draft && ::stat(file.c_str(), &status) == 0 && (status.st_mode & S_IROTH) != 0;
  return {make_finding(Code::config_unreadable, error_unless(is_draft),
                       text("ordinary users cannot read {}, and presto-helperd runs as one", file),
                       text("Run {}. The file holds no secrets.", commands))};
}

}  // namespace presto
