// The plain TCP connections between neighbours in the fabric proof. Nothing here blocks.
#pragma once

#include <deque>
#include <optional>
#include <string>

#include "common/probing/probe_messages.hpp"
#include "common/system/line_channel.hpp"

namespace presto {

// Addresses are numeric. Empty, with errno set, on failure.
Descriptor listen_at(const Endpoint& endpoint);
int port_of(const Descriptor& socket);

struct Visitor {
  LineChannel channel;
  Greeting greeting;
};

// A listener that lets in those who greet it with its token, and drops all others.
class Doorway {
 public:
  Doorway(Descriptor listener, std::string token)
      : listener_(std::move(listener)), token_(std::move(token)) {}

  std::optional<Visitor> admit();

 private:
  Descriptor listener_;
  std::string token_;
  std::deque<LineChannel> ungreeted_;
};

// A connection to another's doorway.
class ControlCall {
 public:
  ControlCall(const Endpoint& endpoint, Greeting greeting);

  // Connects and greets. Then each line that the other side sends, until error() is set.
  std::optional<std::string> receive();
  bool connected() const { return !greeting_ && error_.empty(); }
  const std::string& error() const { return error_; }
  LineChannel& channel() { return channel_; }

  // For a caller that has waited long enough.
  std::string why_unanswered() const;

 private:
  bool greet();

  LineChannel channel_;
  std::optional<Greeting> greeting_;  // until it is sent
  std::string error_;
};

}  // namespace presto
