#include "helperd/host/program_output.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "common/base/strings.hpp"
#include "common/system/descriptor.hpp"

namespace presto {
namespace {

std::optional<pid_t> spawn_printing_to(int output, std::vector<std::string>& words,
                                       const Environment& added) {
  Environment environment = added;
  environment.merge(parse_environment(environ));
  std::vector<std::string> entries = environment_entries(environment);
  const std::vector<char*> arguments = c_strings(words);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const int fault =
      ::posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), c_strings(entries).data());
  ::posix_spawn_file_actions_destroy(&actions);
  return fault == 0 ? std::optional(child) : std::nullopt;
}

}  // namespace

std::optional<std::string> program_output(std::vector<std::string> words, const Deadline& deadline,
                                          const Environment& added) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return std::nullopt;
  const Descriptor reader(ends[0]);
  const auto child = spawn_printing_to(Descriptor(ends[1]).get(), words, added);
  if (!child) return std::nullopt;
  std::string output;
  std::array<char, 4096> piece{};
  ssize_t size = 1;
  while (size > 0 && !deadline.passed() && wait_until_ready(reader.get(), POLLIN, deadline)) {
    size = ::read(reader.get(), piece.data(), piece.size());
    if (size > 0) output.append(piece.data(), static_cast<std::size_t>(size));
  }
  ::kill(*child, SIGKILL);
  ::waitpid(*child, nullptr, 0);
  return size == 0 ? std::optional(output) : std::nullopt;
}

}  // namespace presto
