#include "common/protocol/helper_client.hpp"

#include <poll.h>
#include <unistd.h>

#include <cerrno>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/local_socket.hpp"

namespace presto {
namespace {

[[noreturn]] void refuse_daemon_hung(const std::string& socket_path, const Deadline& deadline) {
  throw Refusal(make_finding(
      Code::daemon_hung,
      text("presto-helperd did not answer on {} within {:g} s", socket_path, deadline.allowed_seconds()),
      "Ask the admin to restart it on the node: systemctl restart presto-helperd. Running workers keep their "
      "ports."));
}

[[noreturn]] void refuse_daemon_down(const std::string& message) {
  throw Refusal(
      make_finding(Code::daemon_down, message,
                   "Ask the admin to start it on the node: systemctl start presto-helperd. If it does "
                   "not stay up, journalctl -u presto-helperd tells why."));
}

Descriptor connect_to_daemon(const std::string& socket_path, const Deadline& deadline) {
  // On a socket of its own, root is never in line behind other users.
  Descriptor link;
  if (::geteuid() == 0)
    link = connect_locally(reserve_socket_path(socket_path), Deadline(std::chrono::milliseconds(0)));
  if (!link) link = connect_locally(socket_path, deadline);
  if (link) return link;
  const int failure = errno;
  if (failure == EAGAIN) refuse_daemon_hung(socket_path, deadline);
  const bool absent = failure == ENOENT || failure == ECONNREFUSED;
  refuse_daemon_down(text("presto-helperd {} ({}: {})", absent ? "is not running" : "cannot be reached",
                          socket_path, describe_errno(failure)));
}

RawAnswer ask_daemon(const std::string& socket_path, const std::string& query, const Deadline& deadline) {
  const Descriptor link = connect_to_daemon(socket_path, deadline);
  // A new socket takes a request whole. If sending fails, the daemon has hung up, perhaps after saying why.
  send_with_descriptor(link.get(), query, -1);
  RawAnswer answer;
  while (!answer.bytes.ends_with('\n') && answer.bytes.size() <= max_answer_bytes) {
    if (!wait_until_ready(link.get(), POLLIN, deadline)) refuse_daemon_hung(socket_path, deadline);
    const ssize_t got = receive_with_descriptor(link.get(), answer.bytes, answer.attached);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
      refuse_daemon_down(text("presto-helperd closed {} before it had answered", socket_path));
    }
    if (deadline.passed() && !answer.bytes.ends_with('\n')) refuse_daemon_hung(socket_path, deadline);
  }
  return answer;
}

}  // namespace

RawAnswer ask_for_launch(const std::string& socket_path, const LaunchQuery& query, const Deadline& deadline) {
  return ask_daemon(socket_path, encode_launch_query(query), deadline);
}

void tell_of_blame(const std::string& socket_path, const BlameQuery& blame, const Deadline& deadline) {
  ask_daemon(socket_path, encode_query(blame), deadline);
}

StatusAnswer ask_for_status(const std::string& socket_path, const Deadline& deadline,
                            const StatusQuery& query) {
  return parse_status_answer(ask_daemon(socket_path, encode_query(query), deadline).bytes);
}

}  // namespace presto
