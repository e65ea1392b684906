#include "helperd/slots/cluster/batch_template.hpp"

#include <filesystem>

#include "common/base/strings.hpp"
#include "common/presto/plain_text.hpp"
#include "common/system/files.hpp"
#include "helperd/host/program_output.hpp"
#include "helperd/slots/cluster/allocation.hpp"

namespace presto {
namespace {

constexpr std::size_t max_script_bytes = std::size_t{4} << 20U;  // Slurm's own limit
constexpr std::string_view presto_prefix = "--presto-";

// Some Slurm releases tell the script with its arguments, and its name may hold blanks. Under --chdir the
// path may be relative to where sbatch ran.
std::filesystem::path submitted_script(const Environment& environment) {
  const std::string command(trim(
      program_output({"squeue", "--noheader", "--format=%o", "--jobs=" + job_name_for_slurm(environment)},
                     Deadline(std::chrono::seconds(30)))
          .value_or("")));
  for (std::size_t end = 0; end != std::string::npos;) {
    end = command.find(' ', end + 1);
    const std::filesystem::path told = command.substr(0, end);
    std::error_code absent;
    auto path = value_of(environment, "SLURM_SUBMIT_DIR") / told;
    // Others put the --chdir folder in front of a relative path.
    if (!std::filesystem::is_regular_file(path, absent)) {
      path = value_of(environment, "SLURM_SUBMIT_DIR") /
             told.lexically_relative(std::filesystem::current_path(absent));
    }
    if (std::filesystem::is_regular_file(path, absent)) return path;
  }
  return {};
}

// Quotes keep blanks together, and # begins a comment.
std::vector<std::string> directive_words(std::string_view line) {
  std::vector<std::string> words{""};
  char quote = 0;
  for (const char letter : line) {
    if (quote == 0 && letter == '#') break;
    if (letter == quote || (quote == 0 && (letter == '"' || letter == '\''))) {
      quote = quote == 0 ? letter : '\0';
    } else if (quote != 0 || (letter != ' ' && letter != '\t')) {
      words.back() += letter;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  return words;
}

}  // namespace

std::string folder_of_template(const std::string& script, const Environment& environment) {
  const std::filesystem::path path =
      script.ends_with("/slurm_script") ? submitted_script(environment) : std::filesystem::path(script);
  return path.empty() ? "" : std::filesystem::absolute(path).parent_path().string();
}

OptionValues options_of_template(const std::string& script) {
  constexpr std::string_view directive = "#SBATCH";
  OptionValues values;
  for (const std::string content = read_file(script, max_script_bytes).value_or("");
       const std::string_view line : lines_of(content)) {
    if (!trim(line).empty() && !trim(line).starts_with('#')) break;
    if (!line.starts_with(directive)) continue;
    const std::vector<std::string> words = directive_words(line.substr(directive.size()));
    for (std::size_t at = 0; at < words.size(); ++at) {
      const std::size_t equals = std::min(words[at].find('='), words[at].size());
      if (!words[at].starts_with(presto_prefix)) continue;
      const std::string name = words[at].substr(presto_prefix.size(), equals - presto_prefix.size());
      const bool value_follows = at + 1 < words.size() && !words[at + 1].starts_with('-');
      values[name] =
          equals < words[at].size() ? words[at].substr(equals + 1) : (value_follows ? words[at + 1] : "");
    }
  }
  return values;
}

}  // namespace presto
