#include "helperd/host/program_output.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "common/system/local_socket.hpp"
#include "common/system/spawn.hpp"

namespace presto {

std::optional<std::string> program_output(std::vector<std::string> words, const Deadline& deadline,
                                          const Environment& added) {
  Environment environment = added;
  environment.merge(parse_environment(environ));
  Descriptor reader;
  pid_t child = 0;
  try {
    auto [ours, its] = socket_pair(SOCK_STREAM);
    child = spawn({std::move(words), std::move(environment), {-1, its.get(), its.get()}});
    reader = std::move(ours);
  } catch (const std::system_error&) {
    return std::nullopt;
  }
  std::string output;
  std::array<char, 4096> piece{};
  ssize_t size = 1;
  while (size > 0 && !deadline.passed() && wait_until_ready(reader.get(), POLLIN, deadline)) {
    size = ::read(reader.get(), piece.data(), piece.size());
    if (size > 0) output.append(piece.data(), static_cast<std::size_t>(size));
  }
  ::kill(child, SIGKILL);
  await_child(child, Deadline(std::chrono::seconds(1)));
  return size == 0 ? std::optional(output) : std::nullopt;
}

}  // namespace presto
