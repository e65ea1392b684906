#include "common/system/message_socket.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

namespace presto {

void MessageSocket::send(const Message& message) {
  send_frame(std::make_shared<const std::string>(as_frame(message)));
}

void MessageSocket::send_frame(std::shared_ptr<const std::string> frame) {
  unsent_.push_back(std::move(frame));
  write_what_fits();
}

// After a failure, what the other end sent before it left can still be read.
void MessageSocket::write_what_fits() {
  while (!unsent_.empty()) {
    const std::string_view rest = std::string_view(*unsent_.front()).substr(sent_of_first_);
    const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && errno == EAGAIN) return;
    sent_of_first_ += sent < 0 ? rest.size() : static_cast<std::size_t>(sent);
    if (sent_of_first_ < unsent_.front()->size()) continue;
    unsent_.pop_front();
    sent_of_first_ = 0;
  }
}

bool MessageSocket::read_what_came() {
  std::array<char, 32768> buffer;
  const ssize_t got = ::recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (got > 0) received_.append(buffer.data(), static_cast<std::size_t>(got));
  has_ended_ = got == 0 || (got < 0 && errno != EAGAIN);
  return got > 0;
}

std::optional<Message> MessageSocket::receive(const Deadline& deadline) {
  while (!has_ended_) {
    write_what_fits();
    try {
      if (std::optional<Message> message = take_frame(received_, limit_)) return message;
    } catch (const std::logic_error&) {
      has_ended_ = true;
    }
    if (has_ended_ || read_what_came() || has_ended_) continue;
    if (deadline.passed()) break;
    wait_until_ready(socket_.get(), static_cast<short>(unsent_.empty() ? POLLIN : POLLIN | POLLOUT),
                     deadline);
  }
  return std::nullopt;
}

bool MessageSocket::flush(const Deadline& deadline) {
  for (write_what_fits(); !unsent_.empty() && !deadline.passed(); write_what_fits())
    wait_until_ready(socket_.get(), POLLOUT, deadline);
  return unsent_.empty();
}

}  // namespace presto
