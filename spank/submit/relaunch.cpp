#include "spank/submit/relaunch.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"
#include "common/system/files.hpp"

namespace presto {
namespace {

constexpr const char* relaunch_mark = "SLURM_PRESTO_RELAUNCHED";
constexpr std::size_t max_exec_bytes = std::size_t{64} << 20U;

[[noreturn]] void refuse_relaunch(std::string_view what) {
  throw Refusal(
      make_finding(Code::relaunch_failed,
                   text("cannot restart srun with the task count: {}: {}", what, describe_errno(errno)),
                   "Run srun where /proc is mounted."));
}

// These files hold what the process was started with, whatever srun has changed since.
std::vector<std::string> read_start_strings(const char* path) {
  const auto bytes = read_file(path, max_exec_bytes);
  if (!bytes) refuse_relaunch(path);
  std::vector<std::string> strings = split(*bytes, '\0');
  if (!strings.empty()) strings.pop_back();
  return strings;
}

}  // namespace

std::vector<std::string> original_command_line() {
  return read_start_strings("/proc/self/cmdline");
}

bool take_relaunch_mark() {
  const char* mark = std::getenv(relaunch_mark);
  const bool is_ours = mark != nullptr && parse_integer(mark) == ::getpid();
  ::unsetenv(relaunch_mark);
  return is_ours;
}

void relaunch(const std::vector<std::string>& options, const std::vector<std::string>& without_variables) {
  std::vector<std::string> words = original_command_line();
  words.insert(words.begin() + 1, options.begin(), options.end());
  std::vector<std::string> variables = read_start_strings("/proc/self/environ");
  std::erase_if(variables, [&](const std::string& entry) {
    const std::string name = entry.substr(0, entry.find('='));
    return name == relaunch_mark || std::count(without_variables.begin(), without_variables.end(), name) > 0;
  });
  variables.push_back(text("{}={}", relaunch_mark, ::getpid()));
  // By its real path, or ps and top would call the process "exe".
  const std::string program = std::filesystem::read_symlink("/proc/self/exe");
  ::execve(program.c_str(), c_strings(words).data(), c_strings(variables).data());
  refuse_relaunch(program);
}

}  // namespace presto
