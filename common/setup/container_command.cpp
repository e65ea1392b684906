#include "common/setup/container_command.hpp"

#include <algorithm>
#include <array>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/files.hpp"

namespace presto {
namespace {

// Those of Apptainer 1.4 and SingularityCE 4.
constexpr std::string_view options_with_value =
    "add-caps app apply-cgroups authfile bind blkio-weight blkio-weight-device cdi-dirs containlibs "
    "cpu-shares cpus cpuset-cpus cpuset-mems cwd device dns docker-host docker-password docker-username "
    "drop-caps env env-file fusemount home hostname memory memory-reservation memory-swap mount netns-path "
    "network network-args no-mount overlay pem-path pids-limit pwd scratch security tmpdir workdir";
constexpr std::string_view letters_with_value = "BHoSW";

// A program, and the words after it that start a container.
constexpr std::array<std::pair<std::string_view, std::string_view>, 9> container_programs{{
    {"apptainer", "exec run"},
    {"singularity", "exec run"},
    {"podman", "exec run"},
    {"podman-hpc", "exec run"},
    {"docker", "exec run"},
    {"sarus", "run"},
    {"enroot", "start"},
    {"ch-run", ""},
    {"shifter", ""},
}};

std::string file_name_of(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

// Notes the option at `words[at]`, and returns how many words it has.
std::size_t take_option(const std::vector<std::string>& words, std::size_t at, ApptainerCommand& parsed) {
  const std::string& word = words[at];
  if (!word.starts_with("--")) {
    const std::size_t valued = word.find_first_of(letters_with_value);
    if (word.find('n') < valued) parsed.has_own_network = true;
    return valued == word.size() - 1 ? 2 : 1;
  }
  const std::size_t equals = std::min(word.find('='), word.size());
  const std::string name = word.substr(2, equals - 2);
  const bool takes_next =
      equals == word.size() && is_among(name, options_with_value) && at + 1 < words.size();
  const std::string value = takes_next ? words[at + 1] : word.substr(std::min(equals + 1, word.size()));
  if (name == "net" && value != "false") parsed.has_own_network = true;
  if ((name == "no-eval" || name == "compat") && value != "false") parsed.evaluates_values = false;
  for (const std::string& piece : split(value, ',')) {
    if (name == "env-file") parsed.env_files.push_back(piece);
    if (name == "env" && piece.find('=') != std::string::npos)
      parsed.variables.push_back(piece.substr(0, piece.find('=')));
  }
  return takes_next ? 2 : 1;
}

std::string script_named(const std::string& word, const Environment& environment) {
  constexpr std::size_t max_script_bytes = 65536;
  std::optional<std::string> content = read_file(word, max_script_bytes);
  for (const std::string& folder : split(value_of(environment, "PATH"), ':')) {
    if (!content && word.find('/') == std::string::npos)
      content = read_file(folder + '/' + word, max_script_bytes);
  }
  return content && (content->starts_with("#!") || word.ends_with(".sh")) ? *content : "";
}

}  // namespace

std::optional<ApptainerCommand> parse_apptainer_command(const std::vector<std::string>& command,
                                                        const Environment& environment) {
  if (command.empty()) return std::nullopt;
  ApptainerCommand parsed;
  for (const char* name :
       {"APPTAINER_NO_EVAL", "APPTAINER_COMPAT", "SINGULARITY_NO_EVAL", "SINGULARITY_COMPAT"}) {
    if (is_among(value_of(environment, name), "1 true")) parsed.evaluates_values = false;
  }
  // Such a file begins with a line that has `singularity run` start it.
  if (command[0].ends_with(".sif")) {
    parsed.entry = {"singularity", "exec", command[0]};
    return parsed;
  }
  if (!is_among(file_name_of(command[0]), "apptainer singularity")) return std::nullopt;
  std::size_t verb = 1;
  while (verb < command.size() && command[verb].starts_with('-'))
    verb += is_among(command[verb], "-c --config") ? 2 : 1;
  if (verb >= command.size() || !is_among(command[verb], "exec run")) return std::nullopt;
  std::size_t image = verb + 1;
  while (image < command.size() && command[image].starts_with('-'))
    image += take_option(command, image, parsed);
  if (image >= command.size()) return std::nullopt;
  const auto after_image = command.begin() + static_cast<std::ptrdiff_t>(image) + 1;
  parsed.entry.assign(command.begin(), after_image);
  parsed.entry[verb] = "exec";
  if (command[verb] == "exec") parsed.inside.assign(after_image, command.end());
  return parsed;
}

std::string container_program_in(const std::string& script) {
  for (std::string line : split(script, '\n')) {
    std::ranges::replace_if(
        line, [](char c) { return std::string_view("\t\r\"';&|(").find(c) != std::string_view::npos; }, ' ');
    std::vector<std::string> words = split(line.substr(0, (' ' + line).find(" #")), ' ');
    std::erase_if(words, [](const std::string& word) { return word.empty() || word.starts_with('-'); });
    if (words.empty() || is_among(words[0], "echo printf")) continue;
    words.emplace_back();
    for (std::size_t at = 0; at + 1 < words.size(); ++at) {
      for (const auto& [program, verbs] : container_programs) {
        if (file_name_of(words[at]) != program) continue;
        // With no verb to tell by, a path elsewhere is more likely a folder of that name.
        if (verbs.empty() && (at == 0 || words[at] == program || words[at].find("bin/") != std::string::npos))
          return std::string(program);
        if (is_among(words[at + 1], verbs)) return text("{} {}", program, words[at + 1]);
      }
    }
  }
  return {};
}

std::string find_container_program(const std::vector<std::string>& command, const Environment& environment) {
  std::string scripts = join(command, " ");
  // Enough for `bash start.sh`, and for the server of `presto-start worker SERVER`.
  for (std::size_t word = 0; word < std::min<std::size_t>(command.size(), 3); ++word)
    scripts += '\n' + script_named(command[word], environment);
  return container_program_in(scripts);
}

Environment copies_for_apptainer(const Environment& variables, bool evaluates_values) {
  Environment copies;
  for (const auto& [name, value] : variables) {
    std::string quoted;
    for (const char letter : value) {
      if (evaluates_values && (letter == '$' || letter == '`' || letter == '\\')) quoted += '\\';
      quoted += letter;
    }
    // Apptainer takes either, and complains of the second if it stands alone.
    copies["APPTAINERENV_" + name] = copies["SINGULARITYENV_" + name] = quoted;
  }
  return copies;
}

Finding forgo_checks(Request& request, const std::string& program) {
  if (!request.verify_is_typed) request.verify = Verify::off;
  return make_finding(
      Code::container_not_entered, Severity::warning,
      text("the workers' command calls {}, whose container the checks cannot enter, so {}", program,
           request.verify_is_typed ? "they test the host's UCX and not the workers'" : "they are left out"),
      "Let srun's own command be `apptainer exec IMAGE ...`, or use pyxis. --presto-verify=off starts the "
      "workers without this warning.");
}

}  // namespace presto
