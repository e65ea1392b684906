#pragma once

#include <deque>
#include <memory>

#include "common/messaging/message.hpp"
#include "common/system/descriptor.hpp"

namespace presto {

// Messages over a stream socket. What the socket does not take at once is kept, and goes out during later
// calls. It raises no SIGPIPE, and a damaged message ends it.
class MessageSocket : public MessageLink {
 public:
  explicit MessageSocket(Descriptor socket) : socket_(std::move(socket)), has_ended_(!socket_) {}

  void send(const Message& message) override;
  void send_frame(std::shared_ptr<const std::string> frame);
  std::optional<Message> receive(const Deadline& deadline) override;
  bool has_ended() const override { return has_ended_; }

  // Before the socket is closed. False if something is left.
  bool flush(const Deadline& deadline);

  void limit_messages_to(std::size_t bytes) { limit_ = bytes; }
  static constexpr std::size_t usual_limit = std::size_t{1} << 30U;

 private:
  void write_what_fits();
  bool read_what_came();

  Descriptor socket_;
  bool has_ended_;
  std::size_t limit_ = usual_limit;
  std::string received_;
  std::deque<std::shared_ptr<const std::string>> unsent_;
  std::size_t sent_of_first_ = 0;
};

}  // namespace presto
