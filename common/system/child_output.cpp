#include "common/system/child_output.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "common/system/descriptor.hpp"
#include "common/system/spawn.hpp"

namespace presto {
namespace {

[[noreturn]] void work_and_exit(const std::function<bool(int)>& work, int output) noexcept {
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  for (const int fatal : {SIGABRT, SIGSEGV}) std::signal(fatal, SIG_DFL);
  // Libraries print banners about input that they go on to read well.
  ::dup2(::open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
  ::_exit(work(output) ? 0 : 1);
}

}  // namespace

ChildOutput output_of_child(const std::function<bool(int)>& work, const Deadline& deadline) {
  std::array<int, 2> ends{-1, -1};
  const pid_t child = ::pipe2(ends.data(), O_CLOEXEC) == 0 ? ::fork() : -1;
  const Descriptor input(ends[0]);
  Descriptor output(ends[1]);
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a child process");
  if (child == 0) work_and_exit(work, output.get());
  output.reset();

  ChildOutput result{.timed_out = true};
  std::array<char, 16384> buffer;
  while (result.timed_out && wait_until_ready(input.get(), POLLIN, deadline)) {
    const ssize_t got = ::read(input.get(), buffer.data(), buffer.size());
    if (got > 0) result.bytes.append(buffer.data(), static_cast<std::size_t>(got));
    result.timed_out = got > 0;
  }
  if (result.timed_out) ::kill(child, SIGKILL);
  // A child that is stuck in a driver does not die of SIGKILL, and is left behind.
  const Deadline to_end(std::chrono::milliseconds(result.timed_out ? 200 : 5000));
  result.succeeded = await_child(child, to_end) == 0 && !result.timed_out;
  return result;
}

}  // namespace presto
