// The port on which srun listens for the step's agents, and their connections.
#pragma once

#include <sys/epoll.h>

#include <map>
#include <string>
#include <vector>

#include "common/messaging/relay.hpp"
#include "common/system/message_socket.hpp"

namespace presto {

class RelaySockets {
 public:
  // Within SrunPortRange. Throws Refusal.
  explicit RelaySockets(int nodes);

  int port() const;
  const std::string& secret() const { return secret_; }

  // Waits that long for anything to come, and hands all that has come to the relay.
  void serve(Relay& relay, int milliseconds);
  void send(int peer, const SharedFrame& frame);

  void interrupt() const;  // from another thread: ends the present wait

 private:
  void accept_callers();
  void read_from(int peer, Relay& relay);

  std::size_t most_strangers_;
  Descriptor listener_;
  Descriptor events_;
  Descriptor interruption_;
  std::string secret_;
  std::vector<epoll_event> ready_;
  int last_peer_ = 0;
  std::map<int, MessageSocket> peers_;
  std::map<int, Deadline> strangers_;  // those that have yet to show the secret, oldest first
};

}  // namespace presto
