#include "helperd/daemon/log.hpp"

#include <poll.h>
#include <unistd.h>

#include <climits>

#include "common/system/descriptor.hpp"

namespace presto {
namespace {

// A pipe that polls as writable takes PIPE_BUF bytes without blocking.
void log_without_waiting(std::string_view lines) {
  while (!lines.empty() && wait_until_ready(STDERR_FILENO, POLLOUT, Deadline(std::chrono::milliseconds(0)))) {
    const std::string_view piece = lines.substr(0, PIPE_BUF);
    if (!write_all(STDERR_FILENO, piece)) return;
    lines.remove_prefix(piece.size());
  }
}

}  // namespace

void log_line(const std::string& line) {
  log_without_waiting("presto: " + line + '\n');
}

void log_findings(const Findings& findings) {
  log_without_waiting(render_findings(merge_findings(findings)));
}

}  // namespace presto
