#include "helperd/daemon/server.hpp"

#include <sys/resource.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <thread>

#include "common/base/format.hpp"
#include "common/system/local_socket.hpp"

namespace presto {
namespace {

constexpr std::chrono::seconds client_patience{5};  // for the whole request, and again for the whole answer
constexpr std::chrono::milliseconds retry_pause{20};
constexpr int accepts_per_turn = 32;
constexpr rlim_t max_connections = 2048;
constexpr rlim_t descriptors_for_own_work = 32;

int connection_capacity() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur =
      std::max(limit.rlim_cur, std::min(limit.rlim_max, max_connections + descriptors_for_own_work));
  ::setrlimit(RLIMIT_NOFILE, &limit);
  if (limit.rlim_cur < 2 * descriptors_for_own_work) {
    throw Refusal(make_finding(Code::daemon_limit_low,
                               text("presto-helperd may open only {} files", limit.rlim_cur),
                               "Raise its limit to 4096, with LimitNOFILE in its unit or ulimit -n."));
  }
  return static_cast<int>(std::min(limit.rlim_cur - descriptors_for_own_work, max_connections));
}

const std::string& busy_refusal() {
  static const std::string refusal = encode_refusal(
      make_finding(Code::daemon_busy, "presto-helperd has too many connections open to take this one",
                   text("Try again in a moment. A user may hold {} at once.", max_connections_per_user)));
  return refusal;
}

}  // namespace

Server::Server(EventLoop& loop, DaemonCounters& counters, Responder responder)
    : loop_(loop),
      counters_(counters),
      responder_(std::move(responder)),
      capacity_(connection_capacity()),
      limits_(std::min(max_connections_of_all_users, capacity_ / 4)) {}

Watch Server::serve(int listener, Urgency urgency) {
  return loop_.on_readable(listener, urgency, [this, listener] { accept_some(listener); });
}

void Server::accept_some(int listener) {
  for (int taken = 0; taken < accepts_per_turn; ++taken) {
    Descriptor socket(::accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (socket) {
      admit(std::move(socket));
      continue;
    }
    // The machine is out of descriptors or memory, and the listener stays readable: do not spin on it.
    if (errno != EAGAIN && errno != ECONNABORTED && !make_room()) std::this_thread::sleep_for(retry_pause);
    return;
  }
}

void Server::admit(Descriptor socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
  const bool has_room = std::ssize(connections_) < capacity_;
  if (peer.uid == 0 ? !has_room && !make_room() : !has_room || !limits_.admit(peer.uid, Clock::now())) {
    ++counters_.connections_dropped;
    send_with_descriptor(socket.get(), busy_refusal(), -1);
    return;
  }
  const Id id = next_id_++;
  Connection& connection = connections_[id];
  connection.socket = std::move(socket);
  connection.call.user = peer.uid;
  step(id, &Server::await_request)();
}

// Ends the connection that has kept the daemon waiting for longest.
bool Server::make_room() {
  const auto stalled = std::find_if(connections_.begin(), connections_.end(),
                                    [](const auto& entry) { return entry.second.readiness != nullptr; });
  if (stalled == connections_.end()) return false;
  drop(stalled->first);
  return true;
}

void Server::await_request(Id id) {
  Connection& connection = connections_.at(id);
  connection.timer = loop_.after(client_patience, connection.urgency(), step(id, &Server::drop));
  connection.readiness =
      loop_.on_readable(connection.socket.get(), connection.urgency(), step(id, &Server::read_request));
}

void Server::read_request(Id id) {
  Connection& connection = connections_.at(id);
  std::array<char, max_request_bytes + 1> buffer;
  const ssize_t got =
      ::recv(connection.socket.get(), buffer.data(), buffer.size() - connection.request.size(), 0);
  if (got < 0 && errno == EAGAIN) return;
  if (got < 0 || (got == 0 && connection.request.empty())) return close(id);
  connection.request.append(buffer.data(), static_cast<std::size_t>(got));
  const std::size_t line_end = connection.request.find('\n');
  if (got > 0 && line_end == std::string::npos && connection.request.size() <= max_request_bytes) return;

  if (line_end != std::string::npos) connection.request.resize(line_end);
  connection.readiness.reset();
  connection.call.arrived = Clock::now();
  const uid_t user = connection.call.user;
  const auto delay = user == 0 ? Clock::duration::zero() : limits_.pace(user, connection.call.arrived);
  if (delay == Clock::duration::zero()) return take_request(id);
  connection.timer = loop_.after(delay, connection.urgency(), step(id, &Server::take_request));
}

void Server::take_request(Id id) {
  Connection& connection = connections_.at(id);
  try {
    connection.call.query = parse_query(connection.request);
  } catch (const Refusal& refusal) {
    ++counters_.bad_requests;
    return start_sending(id, {encode_refusal(refusal.finding())});
  }
  respond(id);
}

void Server::respond(Id id) {
  Connection& connection = connections_.at(id);
  std::optional<Reply> reply;
  try {
    reply = responder_(connection.call);
  } catch (...) {
    reply = Reply{encode_refusal(finding_of_current_exception())};
  }
  if (reply) return start_sending(id, std::move(*reply));
  // However many calls wait, new ones still get their turn.
  connection.timer = loop_.after(retry_pause, std::max(connection.urgency(), Urgency::root_retry),
                                 step(id, &Server::respond));
}

void Server::start_sending(Id id, Reply reply) {
  Connection& connection = connections_.at(id);
  connection.unsent = std::move(reply);
  connection.timer = loop_.after(client_patience, connection.urgency(), step(id, &Server::drop));
  connection.readiness =
      loop_.on_writable(connection.socket.get(), connection.urgency(), step(id, &Server::send_some));
  send_some(id);
}

void Server::send_some(Id id) {
  Connection& connection = connections_.at(id);
  Reply& unsent = connection.unsent;
  const ssize_t sent = send_with_descriptor(connection.socket.get(), unsent.bytes, unsent.lease.get());
  if (sent < 0 && errno == EAGAIN) return;
  if (sent < 0 || std::cmp_equal(sent, unsent.bytes.size())) return close(id);
  unsent = Reply{unsent.bytes.substr(static_cast<std::size_t>(sent))};
}

void Server::drop(Id id) {
  ++counters_.connections_dropped;
  close(id);
}

void Server::close(Id id) {
  const auto ended = connections_.extract(id);
  if (ended && ended.mapped().call.user != 0) limits_.leave(ended.mapped().call.user);
}

EventLoop::Callback Server::step(Id id, void (Server::*next)(Id)) {
  return [this, id, next] {
    try {
      (this->*next)(id);
    } catch (...) {
      close(id);
      throw;
    }
  };
}

}  // namespace presto
