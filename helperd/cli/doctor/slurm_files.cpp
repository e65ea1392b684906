#include "helperd/cli/doctor/slurm_files.hpp"

#include <glob.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <iterator>
#include <memory>
#include <sstream>

#include "common/base/environment.hpp"
#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/files.hpp"
#include "helperd/cli/doctor/access.hpp"

namespace presto {
namespace {

constexpr std::size_t max_slurm_file_bytes = std::size_t{16} << 20;
constexpr const char* configless_copy = "/run/slurm/conf/slurm.conf";

// The files that are being read, outermost first.
using IncludeChain = std::vector<std::string>;

bool path_exists(const std::string& path) {
  return ::access(path.c_str(), F_OK) == 0;
}

bool closes_loop(const IncludeChain& chain, const std::string& path) {
  std::error_code ignored;
  return std::any_of(chain.begin(), chain.end(), [&](const std::string& open) {
    return std::filesystem::equivalent(open, path, ignored);
  });
}

// An absolute `name` stays as it is.
std::string beside(const std::string& file, const std::string& name) {
  return std::filesystem::path(file).parent_path() / name;
}

std::vector<std::string> paths_matching(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, ::globfree);
  if (::glob(pattern.c_str(), 0, nullptr, &found) != 0) return {};
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

std::vector<std::string> words_before_comment(const std::string& line) {
  std::istringstream stream(line.substr(0, line.find('#')));
  return {std::istream_iterator<std::string>(stream), {}};
}

std::string in_lower_case(std::string words) {
  for (char& c : words) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return words;
}

// Slurm's default paths are compiled in, below the prefix that it was configured with.
std::string slurm_prefix() {
  const std::string path = value_of(parse_environment(environ), "PATH") + ":/usr/local/sbin:/usr/sbin";
  for (const std::string& folder : split(path, ':')) {
    for (const char* program : {"/srun", "/slurmd"}) {
      std::error_code absent;
      const std::filesystem::path file = std::filesystem::canonical(folder + program, absent);
      if (!absent) return file.parent_path().parent_path();
    }
  }
  return "/usr";
}

std::string find_slurm_conf() {
  if (std::string named = value_of(parse_environment(environ), "SLURM_CONF"); !named.empty()) return named;
  std::vector<std::string> places{"/etc/slurm/slurm.conf", configless_copy};
  if (const std::string prefix = slurm_prefix(); prefix != "/usr")
    places.insert(places.begin(), prefix + "/etc/slurm.conf");
  const auto found = std::find_if(places.begin(), places.end(), path_exists);
  if (found != places.end()) return *found;
  throw Refusal(make_finding(Code::slurm_conf_unreadable, "there is no slurm.conf at " + join(places, " or "),
                             "Set SLURM_CONF to its path. On a configless cluster, run this on a node where "
                             "slurmd or sackd keeps a copy."));
}

// Without comments, and with a line that ends in a backslash joined to the next.
std::vector<std::string> logical_lines(const std::string& content) {
  std::vector<std::string> lines(1);
  for (const std::string& line : split(content, '\n')) {
    const std::string code = line.substr(0, line.find('#'));
    const bool continues = trim(code).ends_with('\\');
    lines.back() += continues ? code.substr(0, code.rfind('\\')) : code;
    if (!continues) lines.emplace_back();
  }
  return lines;
}

// A line may hold several KEY=VALUE, with blanks around the sign and quotes around the value.
void store_pairs(std::string_view line, SlurmConf& conf) {
  for (std::size_t equals = 0; (equals = line.find('=')) != std::string_view::npos;) {
    const std::string key = in_lower_case(std::string(trim(line.substr(0, equals))));
    line = trim(line.substr(equals + 1));
    const bool quoted = line.starts_with('"');
    if (quoted) line.remove_prefix(1);
    const std::size_t end = std::min(line.find_first_of(quoted ? "\"" : " \t"), line.size());
    conf.values[key] = line.substr(0, end);
    line = line.substr(std::min(end + 1, line.size()));
  }
}

void read_conf_file(const std::string& path, IncludeChain chain, SlurmConf& conf) {
  const auto content = read_file(path, max_slurm_file_bytes);
  if (!content) {
    throw Refusal(make_finding(Code::slurm_conf_unreadable,
                               text("cannot read {}: {}", path, describe_errno(errno)),
                               chain.empty() ? "Set SLURM_CONF to a slurm.conf that every user can read."
                                             : text("Mend the Include line in {}.", chain.back())));
  }
  if (closes_loop(chain, path)) {
    throw Refusal(make_finding(Code::slurm_conf_unreadable, text("{} includes itself", path),
                               text("Take the Include line out of {}.", chain.back())));
  }
  chain.push_back(path);
  for (const std::string& line : logical_lines(*content)) {
    std::vector<std::string> words = words_before_comment(line);
    if (words.size() < 2 || in_lower_case(words[0]) != "include") {
      store_pairs(line, conf);
      continue;
    }
    std::string& name = words[1];
    if (const std::size_t at = name.find("%c"); at != std::string::npos)
      name.replace(at, 2, in_lower_case(conf.get("clustername")));
    // Here Slurm skips patterns, and takes names as relative to the outermost file.
    if (name.find('*') == std::string::npos) read_conf_file(beside(conf.path, name), chain, conf);
  }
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

SlurmConf read_slurm_conf() {
  SlurmConf conf{.path = find_slurm_conf()};
  conf.is_configless_copy = conf.path == configless_copy || conf.path.ends_with("/conf-cache/slurm.conf");
  read_conf_file(conf.path, {}, conf);
  return conf;
}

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

Plugstack read_plugstack(const SlurmConf& conf) {
  const std::string named = conf.get("plugstackconfig");
  Plugstack stack{.path = named.empty() ? beside(conf.path, "plugstack.conf") : named};
  read_stack_file(stack.path, {}, conf, stack);
  stack.findings = merge_findings(std::move(stack.findings));
  return stack;
}

}  // namespace presto
