#pragma once

#include <optional>
#include <string>

#include "common/base/deadline.hpp"
#include "common/system/descriptor.hpp"

namespace presto {

// Lines over a stream socket. Raises no SIGPIPE, and blocks only where it is given a deadline.
class LineChannel {
 public:
  static constexpr std::size_t max_line_bytes = std::size_t{1} << 20U;

  LineChannel() = default;
  explicit LineChannel(Descriptor socket) : socket_(std::move(socket)), ended_(!socket_) {}

  // Waits only if the socket's buffer is full. False, with errno set, on failure.
  bool send(std::string line, const Deadline& deadline = Deadline(std::chrono::seconds(1)));

  // The next whole line, if there is one.
  std::optional<std::string> receive();
  std::optional<std::string> receive(const Deadline& deadline);

  // No more bytes will come: the other side has left, or has sent a line that is too long.
  bool ended() const { return ended_; }
  bool overflowed() const { return ended_ && pending_.size() > max_line_bytes; }
  int descriptor() const { return socket_.get(); }

 private:
  Descriptor socket_;
  std::string pending_;
  bool ended_ = true;
};

}  // namespace presto
