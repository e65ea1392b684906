#include "helperd/slots/cluster/env_file.hpp"

#include <algorithm>
#include <cerrno>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"
#include "common/presto/plain_text.hpp"
#include "common/system/files.hpp"
#include "helperd/host/program_output.hpp"

namespace presto {
namespace {

constexpr std::size_t max_env_file_bytes = 65536;
constexpr std::chrono::seconds env_file_time{30};

// Ours stay readable but are no longer exported, so what is exported afterwards is the file's, even where
// its value is the same. The programs of a `$(...)` in the file do get them. The list lies between two empty
// entries.
constexpr const char* list_assignments =
    R"(presto_ours=($(compgen -e)); export -n "${presto_ours[@]}";)"
    R"( trap '((BASH_SUBSHELL == 0)) || export "${presto_ours[@]}"' DEBUG;)"
    R"( set -aeT; eval "$PRESTO_ENV_TEXT"; set +aevx; trap - DEBUG; printf '\0'; unset IFS;)"
    R"( for presto_name in $(compgen -e); do printf '%s=%s\0' "$presto_name" "${!presto_name}"; done; printf '\0')";

[[noreturn]] void refuse_env_file(const std::string& path, std::string_view why) {
  throw Refusal(
      make_finding(Code::env_file_invalid, text("cannot use the env file {}: {}", path, why),
                   "Give a text file of at most 64 KiB with NAME=VALUE lines as bash reads them: no "
                   "blanks around =, and quotes around a value with blanks."));
}

// Its line number and its reason. The words between them are the file's, and may be part of a secret.
std::string complaint_of_bash(const std::string& output, const std::string& path) {
  for (const std::string& line : split(output, '\n')) {
    const std::size_t number = line.find("line ", path.size());
    if (!line.starts_with(path + ": ") || number == std::string::npos) continue;
    return line.substr(number, line.find(':', number) - number) + line.substr(line.rfind(": "));
  }
  return "a command in it fails";
}

bool uses_variable(std::string_view line, std::string_view name) {
  for (std::size_t at = line.find(name); at != std::string_view::npos; at = line.find(name, at + 1)) {
    const std::string_view before = line.substr(0, at);
    const std::size_t end = at + name.size();
    const bool is_read =
        before.ends_with('$') || before.ends_with("${") || before.find("$((") != std::string_view::npos;
    if (is_read && !is_in_name(before.back()) && (end == line.size() || !is_in_name(line[end]))) return true;
  }
  return false;
}

// These would be empty, or those of the batch script, for every server alike.
void check_no_worker_variable(std::string_view line, std::size_t number, const std::string& path) {
  if (trim(line).starts_with('#')) return;
  for (const char* name :
       {"PRESTO_WORKER_ID", "PRESTO_LOCAL_WORKER_ID", "PRESTO_WORKER_DIR", "PRESTO_NODE_ID", "PRESTO_ETC_DIR",
        "PRESTO_NUMA_NODES", "PRESTO_CPUS", "PRESTO_MEMORY_GB", "PRESTO_INTERNAL_ADDRESS", "PRESTO_HTTP_PORT",
        "PRESTO_UCX_PORT", "SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID"}) {
    if (!uses_variable(line, name)) continue;
    throw Refusal(make_finding(
        Code::env_file_invalid,
        text("cannot use the env file {}: line {} needs ${}, but the file is read once for all servers", path,
             number, name),
        text("Set that variable in each worker's task instead: --wrapped-workers all --wrapper 'env "
             "NAME=\"${}\"'.",
             name)));
  }
}

// As in URL=http://host/?a=1&b=2, which Docker takes. bash would lose the variable without a word. A line
// that does not begin with NAME= may be the rest of a value in quotes.
void check_no_bare_ampersand(std::string_view line, std::size_t number, const std::string& path) {
  const std::string_view word = trim(line.starts_with("export ") ? line.substr(7) : line);
  const std::size_t end = word.find_first_of("&\"'\\`(#{ \t");
  const bool assigns =
      word.find('=') < end && std::ranges::all_of(word.substr(0, word.find('=')), is_in_name);
  if (assigns && end != std::string_view::npos && word[end] == '&' && !word.substr(end).starts_with("&&"))
    refuse_env_file(path, text("line {} has a & that needs quotes around its value", number));
}

}  // namespace

Environment read_env_file(const std::string& path) {
  const auto bytes = read_file(path, max_env_file_bytes);
  if (!bytes) refuse_env_file(path, describe_errno(errno));
  std::string script;
  std::size_t number = 0;
  for (const std::string plain = plain_text(*bytes); const std::string_view line : lines_of(plain)) {
    check_no_worker_variable(line, ++number, path);
    check_no_bare_ampersand(line, number, path);
    script.append(line) += '\n';
  }
  if (script.find('\0') != std::string::npos) refuse_env_file(path, "it is not text");

  // A last line such as `[ -n "$A" ] && B=1` is no failure.
  script += ":\n";

  const auto output = program_output({"bash", "-c", list_assignments, path}, Deadline(env_file_time),
                                     {{"PRESTO_ENV_TEXT", script}});
  if (!output)
    refuse_env_file(path, text("bash is missing, or has not read it in {} s", env_file_time.count()));
  const std::vector<std::string> entries = split(*output, '\0');
  if (entries.size() < 3) refuse_env_file(path, complaint_of_bash(*output, path));
  Environment variables;
  for (std::size_t at = 1; at + 2 < entries.size(); ++at) {
    const std::size_t equals = entries[at].find('=');
    variables[entries[at].substr(0, equals)] = entries[at].substr(equals + 1);
  }
  variables.erase("_");
  return variables;
}

}  // namespace presto
