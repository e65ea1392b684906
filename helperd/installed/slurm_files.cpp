#include "helperd/installed/slurm_files.hpp"

#include <glob.h>
#include <pwd.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <memory>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/files.hpp"
#include "helperd/installed/plugin_file.hpp"
#include "helperd/site/file_access.hpp"

namespace presto {
namespace {

std::vector<std::string> paths_matching(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, ::globfree);
  if (::glob(pattern.c_str(), 0, nullptr, &found) != 0) return {};
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

// Slurm trusts its SlurmUser as it does root, and many sites let that user own the configuration.
Findings stack_access(const std::string& path, mode_t needed, const SlurmConf& conf) {
  const passwd* slurm_user = ::getpwnam(conf.get("slurmuser").c_str());
  return access_findings(path, needed,
                         make_finding(Code::plugstack_unreadable,
                                      text("ordinary users cannot read {}, and their srun must", path), ""),
                         slurm_user != nullptr ? slurm_user->pw_uid : 0);
}

void read_stack_file(const std::string& path, IncludeChain chain, const SlurmConf& conf, Plugstack& stack) {
  if (closes_loop(chain, path)) {
    stack.findings +=
        make_finding(Code::plugstack_unreadable, text("{} includes itself, which stops every job", path),
                     text("Narrow the include line in {}.", chain.back()));
    return;
  }
  const auto content = read_file(path, max_slurm_file_bytes);
  // To Slurm an absent file, a folder and /dev/null are all empty.
  if (!content && errno != ENOENT && errno != EISDIR && errno != EINVAL) {
    stack.findings +=
        make_finding(Code::plugstack_unreadable, text("cannot read {}: {}", path, describe_errno(errno)),
                     "Make it a file that every user can read: srun stops where it cannot.");
  }
  if (content) stack.findings += stack_access(path, S_IROTH, conf);
  const std::vector<std::string> folders = plugin_folders(conf);
  chain.push_back(path);
  int number = 0;
  for (const std::string& line : split(content.value_or(""), '\n')) {
    const std::string place = text("{}:{}", path, ++number);
    const std::vector<std::string> words = words_before_comment(line);
    if (words.empty()) continue;
    if (words.size() >= 2 && words[0] == "include") {
      const std::filesystem::path pattern = beside(path, words[1]);
      if (pattern.filename().string().find_first_of("*?[") != std::string::npos) {
        for (const std::string& folder : paths_matching(pattern.parent_path() / ""))
          stack.findings += stack_access(folder, S_IROTH | S_IXOTH, conf);
      }
      for (const std::string& file : paths_matching(pattern)) read_stack_file(file, chain, conf, stack);
    } else if (words.size() >= 2 && (words[0] == "required" || words[0] == "optional")) {
      stack.entries.push_back(
          {place, words[0] == "required", find_plugin(words[1], folders), {words.begin() + 2, words.end()}});
    } else {
      stack.findings +=
          make_finding(Code::plugstack_line_ignored, text("Slurm ignores the line at {}", place),
                       "Begin it with required, optional or include, and then give a path.");
    }
  }
}

}  // namespace

std::vector<std::string> plugin_folders(const SlurmConf& conf) {
  if (!conf.get("plugindir").empty()) return split(conf.get("plugindir"), ':');
  const std::string prefix = slurm_prefix();
  for (const char* folder : {"/lib/*/slurm-wlm", "/lib/*/slurm", "/lib64/slurm", "/lib/slurm"}) {
    const std::vector<std::string> plugins = paths_matching(prefix + folder + "/auth_*.so");
    if (!plugins.empty()) return {std::filesystem::path(plugins[0]).parent_path()};
  }
  return {};
}

std::string find_plugin(const std::string& file, const std::vector<std::string>& folders) {
  for (const std::string& folder : folders) {
    if (std::string path = std::filesystem::path(folder) / file; path_exists(path)) return path;
  }
  return file;
}

std::vector<const PlugstackEntry*> entries_of(const Plugstack& stack, const std::string& name) {
  std::vector<const PlugstackEntry*> entries;
  for (const PlugstackEntry& entry : stack.entries) {
    if (std::filesystem::path(entry.path).filename() == "spank_" + name + ".so" ||
        read_plugin_file(entry.path).value_or(PluginFile{}).name == name) {
      entries.push_back(&entry);
    }
  }
  return entries;
}

Plugstack read_plugstack(const SlurmConf& conf) {
  const std::string named = conf.get("plugstackconfig");
  Plugstack stack{.path = named.empty() ? beside(conf.path, "plugstack.conf") : named};
  read_stack_file(stack.path, {}, conf, stack);
  stack.findings = merge_findings(std::move(stack.findings));
  return stack;
}

}  // namespace presto
