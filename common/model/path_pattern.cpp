#include "common/model/path_pattern.hpp"

#include <optional>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"

namespace presto {
namespace {

constexpr std::int64_t widest_padding = 10;          // as in Slurm
constexpr const char* no_array_task = "4294967294";  // Slurm's %a outside an array

// `replace` gets the letter and the width of each pattern, and returns nothing for one that is to stay.
template <typename Replace>
std::string replace_patterns(std::string_view rest, Replace replace) {
  std::string result;
  for (std::size_t start = 0; (start = rest.find('%')) != std::string_view::npos;) {
    const std::size_t letter = rest.find_first_not_of("0123456789", start + 1);
    if (letter == std::string_view::npos) break;
    const std::int64_t width = parse_integer(rest.substr(start + 1, letter - start - 1)).value_or(0);
    const std::optional<std::string> value =
        replace(rest[letter], static_cast<std::size_t>(std::min(width, widest_padding)));
    result += value ? std::string(rest.substr(0, start)) + *value : std::string(rest.substr(0, letter + 1));
    rest.remove_prefix(letter + 1);
  }
  return result.append(rest);
}

// The first of `names` that is set.
std::string variable_for(std::string_view path, const Environment& environment,
                         std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = value_of(environment, name); !value.empty()) return value;
  }
  throw Refusal(make_finding(
      Code::option_invalid, text("the path '{}' needs {}, which is not set here", path, *(names.end() - 1)),
      "Write the path out, or run this where the variable is set. %% is a percent sign."));
}

std::optional<std::string> value_of_pattern(char letter, std::size_t width, std::string_view path,
                                            const Environment& environment) {
  const auto padded = [&](std::string number) {
    return number.insert(0, width - std::min(width, number.size()), '0');
  };
  const auto job = [&] { return padded(variable_for(path, environment, {"SLURM_JOB_ID"})); };
  const auto step = [&] { return variable_for(path, environment, {"SLURM_STEP_ID"}); };
  switch (letter) {
    case '%':
      return "%";
    case 'j':
      return job();
    case 'J':
      return job() + '.' + step();
    case 's':
      return padded(step());
    case 'A':
      return padded(variable_for(path, environment, {"SLURM_ARRAY_JOB_ID", "SLURM_JOB_ID"}));
    case 'a':
      if (environment.contains("SLURM_JOB_ID") && !environment.contains("SLURM_ARRAY_TASK_ID"))
        return no_array_task;
      return padded(variable_for(path, environment, {"SLURM_ARRAY_TASK_ID"}));
    case 'x':
      return variable_for(path, environment, {"SLURM_JOB_NAME"});
    case 'u':
      return variable_for(path, environment, {"SLURM_JOB_USER", "USER"});
    default:
      return std::nullopt;
  }
}

}  // namespace

std::string check_run_folder_pattern(std::string_view pattern) {
  bool differs = false;
  replace_patterns(pattern, [&](char letter, std::size_t /*width*/) {
    differs = differs || letter == 'N' || letter == 'n' || letter == 't';
    return std::optional<std::string>();
  });
  return differs ? "a path without %N, %n or %t, as all workers of a step share one run folder" : "";
}

std::string expand_home(std::string_view path, const Environment& environment) {
  if (!path.starts_with("~/")) return std::string(path);
  return variable_for(path, environment, {"HOME"}).append(path.substr(1));
}

std::string expand_run_folder(std::string_view pattern, const Environment& environment) {
  // Apart, so that neither a % in the home folder nor a ~ in the job's name is expanded.
  const std::size_t home = pattern.starts_with("~/") ? 2 : 0;
  return (home > 0 ? variable_for(pattern, environment, {"HOME"}) + '/' : "") +
         replace_patterns(pattern.substr(home), [&](char letter, std::size_t width) {
           return value_of_pattern(letter, width, pattern, environment);
         });
}

}  // namespace presto
