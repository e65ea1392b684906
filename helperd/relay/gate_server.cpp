#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <deque>
#include <mutex>

#include "common/base/environment.hpp"
#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/http_uri.hpp"
#include "common/model/ports.hpp"
#include "common/protocol/helper_client.hpp"
#include "common/system/messages_to_user.hpp"
#include "common/system/tcp_sockets.hpp"
#include "helperd/host/ports_free.hpp"
#include "helperd/relay/relay_ends.hpp"

namespace presto {
namespace {

// Strangers must not use up the threads that the owner may have on this node. The oldest makes room, since
// idle connections would otherwise lock the owner out.
class UnprovenCallers {
 public:
  void add(int socket) {
    constexpr std::size_t most = 300;
    const std::lock_guard lock(mutex_);
    sockets_.push_back(socket);
    if (sockets_.size() <= most) return;
    ::shutdown(sockets_.front(), SHUT_RDWR);
    sockets_.pop_front();
  }

  // Before the socket is closed.
  void remove(int socket) {
    const std::lock_guard lock(mutex_);
    std::erase(sockets_, socket);
  }

 private:
  std::mutex mutex_;
  std::deque<int> sockets_;
};

UnprovenCallers unproven_callers;

int last_worker_port() {
  try {
    return ask_for_status(std::string(default_socket_path), Deadline(std::chrono::seconds(3))).site.last_port;
  } catch (const Refusal&) {
    return Site{}.last_port;  // the workers' step tells of a daemon that is down
  }
}

// The workers' ports are those that a site's firewall lets through, and the daemon leases the last ones last.
Descriptor listen_as_gate(int coordinator_port) {
  for (int port = last_worker_port(); port >= lowest_port; --port) {
    if (port == coordinator_port) continue;
    if (Descriptor listener = listen_on_every_address(port)) return listener;
  }
  throw Refusal(make_finding(Code::port_test_failed, "the gate cannot listen: " + describe_errno(errno),
                             "Ask the admin to let jobs bind TCP sockets."));
}

// In a time that does not depend on how much of it is right.
bool holds_secret(const std::string& head, const std::string& secret) {
  const std::size_t header = head.find(gate_secret_header);
  if (header == std::string::npos) return false;
  const std::string given = head.substr(header + std::string_view(gate_secret_header).size(), secret.size());
  int difference = given.size() == secret.size() ? 0 : 1;
  for (std::size_t at = 0; at < given.size(); ++at) difference |= given[at] ^ secret[at];
  return difference == 0;
}

void serve_gate_caller(const Descriptor& caller, const std::string& secret) {
  const auto answer = [&](const std::string& status) {
    return write_all(caller.get(), text("HTTP/1.1 {}\r\n\r\n", status));
  };
  unproven_callers.add(caller.get());
  const std::string head = read_head(caller).value_or("");
  unproven_callers.remove(caller.get());
  if (!holds_secret(head, secret)) {
    answer("403 the gate is another cluster's");
    return;
  }
  const std::vector<std::string> words = split(head, ' ');
  if (words[0] == watch_request) {
    pollfd hang_up{caller.get(), POLLIN, 0};
    if (answer("200 OK")) ::poll(&hang_up, 1, -1);
    return;
  }
  const std::optional<HttpUri> target = parse_http_uri("http://" + words.at(1));
  errno = EINVAL;
  const Descriptor server = target ? connect_to(target->host, target->port) : Descriptor();
  if (answer(server ? "200 OK" : "502 " + describe_errno(errno)) && server) carry_between(caller, server);
}

}  // namespace

void run_gate(const std::string& secret, const std::string& server, int coordinator_port) {
  // Only on this node can that be told, since another user's guarded port answers nobody.
  if (!port_is_free(coordinator_port)) {
    throw Refusal(
        make_finding(Code::coordinator_port_busy, "something else listens at " + server,
                     "If it is an earlier cluster of yours, end it with presto-slots cluster down. Or set "
                     "--coordinator-port or PRESTO_COORDINATOR_PORT to a free port."));
  }
  const Descriptor listener = listen_as_gate(coordinator_port);
  print_message(text("{} port {} step {}\n", gate_greeting, port_of(listener),
                     value_of(parse_environment(environ), "SLURM_STEP_ID")));
  serve_connections(
      listener, [](const Descriptor& /*caller*/) { return true; },
      [&](const Descriptor& caller) { serve_gate_caller(caller, secret); });
}

}  // namespace presto
