#include "spank/srun/relay_sockets.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "common/base/strings.hpp"
#include "common/system/random.hpp"
#include "common/system/tcp_sockets.hpp"
#include "spank/slurm_api.hpp"

namespace presto {
namespace {

constexpr std::size_t longest_secret_message = 64;
constexpr std::chrono::seconds time_to_show_secret{20};

// Peers are numbered from 1.
constexpr int listener_event = 0;
constexpr int interruption_event = -1;

// srun takes the ports for the tasks' output after this one, from a random place in the same range.
Descriptor listen_for_agents() {
  const std::uint16_t* range = loaded_config() != nullptr ? loaded_config()->srun_port_range : nullptr;
  const int lowest = range != nullptr ? range[0] : 0;
  const int count = range != nullptr ? std::max(range[1] - lowest + 1, 1) : 1;
  for (int tried = 0; tried < count; ++tried) {
    if (Descriptor listener = listen_on_every_address(lowest + (::getpid() + tried) % count)) return listener;
  }
  throw Refusal(
      make_finding(Code::srun_unreachable, "srun cannot listen for the nodes: " + describe_errno(errno),
                   "Each step needs one more port than without the plugin. Run fewer steps from this "
                   "host, or ask the admin to widen SrunPortRange."));
}

// Edge-triggered, so that a socket with room to write is reported only when it has gained some.
void watch_socket(const Descriptor& events, const Descriptor& socket, int peer) {
  epoll_event event{.events = EPOLLIN | EPOLLET | (peer > 0 ? EPOLLOUT : 0U), .data = {.fd = peer}};
  if (::epoll_ctl(events.get(), EPOLL_CTL_ADD, socket.get(), &event) != 0)
    throw std::system_error(errno, std::generic_category(), "epoll");
}

}  // namespace

RelaySockets::RelaySockets(int nodes)
    : most_strangers_(2 * static_cast<std::size_t>(nodes) + 256),
      listener_(listen_for_agents()),
      events_(::epoll_create1(EPOLL_CLOEXEC)),
      interruption_(::eventfd(0, EFD_CLOEXEC)),
      secret_(random_word()) {
  watch_socket(events_, listener_, listener_event);
  watch_socket(events_, interruption_, interruption_event);
}

int RelaySockets::port() const {
  return port_of(listener_);
}

void RelaySockets::interrupt() const {
  ::eventfd_write(interruption_.get(), 1);
}

void RelaySockets::send(int peer, const SharedFrame& frame) {
  if (const auto known = peers_.find(peer); known != peers_.end()) known->second.send_frame(frame);
}

void RelaySockets::accept_callers() {
  for (std::size_t taken = 0; taken < most_strangers_; ++taken) {
    Descriptor socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket) return;
    send_without_delay(socket);
    watch_socket(events_, socket, ++last_peer_);
    peers_.try_emplace(last_peer_, std::move(socket)).first->second.limit_messages_to(longest_secret_message);
    strangers_.try_emplace(last_peer_, time_to_show_secret);
  }
}

void RelaySockets::read_from(int peer, Relay& relay) {
  const auto known = peers_.find(peer);
  if (known == peers_.end()) return;
  MessageSocket& socket = known->second;
  try {
    while (const std::optional<Message> message = socket.receive(Deadline({}))) {
      if (strangers_.erase(peer) == 0) {
        relay.receive(peer, *message);
      } else if (message->front() == secret_) {
        socket.limit_messages_to(MessageSocket::usual_limit);
      } else {
        throw std::invalid_argument("a caller has not the secret");
      }
    }
    if (!socket.has_ended()) return;
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it is dropped
  }
  relay.disconnect(peer);
  strangers_.erase(peer);
  peers_.erase(known);
}

// Several passes, so that after a pause of srun's the relay hears all before it judges anyone.
void RelaySockets::serve(Relay& relay, int milliseconds) {
  ready_.resize(peers_.size() + 2);
  for (int pass = 0; pass < 4; ++pass) {
    const int count = ::epoll_wait(events_.get(), ready_.data(), static_cast<int>(ready_.size()),
                                   pass == 0 ? milliseconds : 0);
    for (int i = 0; i < count; ++i) read_from(ready_[i].data.fd, relay);
    const int known = last_peer_;
    accept_callers();
    for (int peer = known + 1; peer <= last_peer_; ++peer) read_from(peer, relay);
    if (count <= 0 && pass > 0) break;
  }
  while (strangers_.size() > most_strangers_ || (!strangers_.empty() && strangers_.begin()->second.passed()))
    peers_.erase(strangers_.extract(strangers_.begin()).key());
}

}  // namespace presto
