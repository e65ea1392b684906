#include "common/system/slurm_conf.hpp"

#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "common/base/environment.hpp"
#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"
#include "common/system/files.hpp"

namespace presto {
namespace {

std::vector<std::string> default_places() {
  std::vector<std::string> places{"/etc/slurm/slurm.conf", configless_copy};
  if (const std::string prefix = slurm_prefix(); prefix != "/usr")
    places.insert(places.begin(), prefix + "/etc/slurm.conf");
  return places;
}

std::string named_slurm_conf() {
  return value_of(parse_environment(environ), "SLURM_CONF");
}

std::string find_slurm_conf() {
  if (std::string named = named_slurm_conf(); !named.empty()) return named;
  const std::vector<std::string> places = default_places();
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
  SlurmConf::Pairs pairs;
  for (std::size_t equals = 0; (equals = line.find('=')) != std::string_view::npos;) {
    const std::string key = in_lower_case(std::string(trim(line.substr(0, equals))));
    line = trim(line.substr(equals + 1));
    const bool quoted = line.starts_with('"');
    if (quoted) line.remove_prefix(1);
    const std::size_t end = std::min(line.find_first_of(quoted ? "\"" : " \t"), line.size());
    conf.values[key] = pairs[key] = line.substr(0, end);
    line = line.substr(std::min(end + 1, line.size()));
  }
  if (pairs.contains("nodename")) conf.node_lines.push_back(pairs);
  if (pairs.contains("nodeset")) conf.node_set_lines.push_back(pairs);
  if (pairs.contains("partitionname")) conf.partition_lines.push_back(pairs);
  if (pairs.contains("slurmctldhost")) conf.controllers.push_back(pairs["slurmctldhost"]);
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

}  // namespace

bool has_slurm_conf() {
  const std::string named = named_slurm_conf();
  return named.empty() ? std::ranges::any_of(default_places(), path_exists) : path_exists(named);
}

SlurmConf read_slurm_conf() {
  return read_slurm_conf_at(find_slurm_conf());
}

SlurmConf read_slurm_conf_at(const std::string& path) {
  SlurmConf conf{.path = path};
  conf.is_configless_copy = conf.path == configless_copy || conf.path.ends_with("/conf-cache/slurm.conf");
  read_conf_file(conf.path, {}, conf);
  return conf;
}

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

bool path_exists(const std::string& path) {
  return ::access(path.c_str(), F_OK) == 0;
}

bool closes_loop(const IncludeChain& chain, const std::string& path) {
  std::error_code ignored;
  return std::any_of(chain.begin(), chain.end(), [&](const std::string& open) {
    return std::filesystem::equivalent(open, path, ignored);
  });
}

std::string beside(const std::string& file, const std::string& name) {
  return std::filesystem::path(file).parent_path() / name;
}

std::vector<std::string> words_before_comment(const std::string& line) {
  std::string code = line.substr(0, line.find('#'));
  std::ranges::replace_if(
      code, [](unsigned char c) { return std::isspace(c) != 0; }, ' ');
  std::vector<std::string> words = split(code, ' ');
  std::erase(words, "");
  return words;
}

std::string in_lower_case(std::string words) {
  for (char& c : words) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return words;
}

}  // namespace presto
