#include "spank/node/pmi_exchange.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <thread>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/launch/signs.hpp"
#include "common/system/descriptor.hpp"

namespace presto {
namespace {

constexpr std::chrono::seconds answer_patience{5};
constexpr std::size_t length_digits = 6;

// A value holds 1,024 bytes, so it goes in pieces under KEY.0, KEY.1, ... Each begins with whether another
// follows.
constexpr std::size_t piece_bytes = 1000;
constexpr int max_pieces = 65536;
constexpr char more_pieces = '+';
constexpr char last_piece = '.';

std::string pmi_message(const std::string& command) {
  return text("{:<{}}{}", command.size(), length_digits, command);
}

std::string replaced(std::string value, char from, char to) {
  std::ranges::replace(value, from, to);
  return value;
}

}  // namespace

void PmiExchange::send(const std::string& bytes) const {
  const Deadline deadline(answer_patience);
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t sent = ::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0) rest.remove_prefix(static_cast<std::size_t>(sent));
    if (sent < 0 && (errno != EAGAIN || !wait_until_ready(socket_, POLLOUT, deadline)))
      throw ExchangeBroken("slurmstepd takes no PMI2 request");
  }
}

bool PmiExchange::receive_more(const Deadline& deadline) {
  if (!wait_until_ready(socket_, POLLIN, deadline)) return false;
  std::array<char, 4096> bytes;
  const ssize_t got = ::recv(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT);
  if (got <= 0) throw ExchangeBroken("slurmstepd has closed PMI2");
  received_.append(bytes.data(), static_cast<std::size_t>(got));
  return true;
}

// Nothing else may be sent before the answer, as slurmstepd would take it for part of the greeting.
void PmiExchange::greet() {
  if (!std::exchange(greeted_, true)) {
    send("cmd=init pmi_version=2 pmi_subversion=0\n");
    answers_owed_ = -1;
  }
  for (const Deadline deadline(answer_patience); answers_owed_ < 0;) {
    if (!receive_more(deadline)) throw ExchangeBroken("slurmstepd does not answer PMI2");
    if (!received_.ends_with('\n')) continue;
    received_.clear();
    answers_owed_ = 0;
  }
}

// A message is its length in six characters, and then fields such as "cmd=kvs-get-response;rc=0;".
bool PmiExchange::receive_message(const Deadline& deadline) {
  const auto whole_size = [&] {
    return length_digits +
           static_cast<std::size_t>(parse_integer(trim(received_.substr(0, length_digits))).value_or(0));
  };
  while (received_.size() < whole_size()) {
    if (!receive_more(deadline)) return false;
  }
  const std::size_t size = whole_size();
  Fields fields;
  for (const std::string& field :
       split(std::string_view(received_).substr(length_digits, size - length_digits), ';')) {
    if (const std::size_t equals = field.find('='); equals != std::string::npos)
      fields[field.substr(0, equals)] = replaced(field.substr(equals + 1), semicolon_in_pmi, ';');
  }
  received_.erase(0, size);
  if (fields["cmd"] == "kvs-fence-response") {
    fence_answer_ = std::move(fields);
  } else {
    last_answer_ = std::move(fields);
    --answers_owed_;
  }
  return true;
}

PmiExchange::Fields PmiExchange::ask(const std::string& command) {
  greet();
  send(pmi_message(command));
  ++answers_owed_;
  for (const Deadline deadline(answer_patience); answers_owed_ > 0;) {
    if (!receive_message(deadline)) throw ExchangeBroken("a PMI2 request is not answered");
  }
  return last_answer_;
}

void PmiExchange::put(const std::string& key, const std::string& value) {
  const std::string whole = replaced(value, ';', semicolon_in_pmi);
  for (std::size_t piece = 0, start = 0; piece == 0 || start < whole.size(); ++piece, start += piece_bytes) {
    const char mark = start + piece_bytes < whole.size() ? more_pieces : last_piece;
    if (ask(text("cmd=kvs-put;key={}.{};value={}{};", key, piece, mark,
                 whole.substr(start, piece_bytes)))["rc"] != "0")
      throw ExchangeBroken("PMI2 refuses a value");
  }
}

std::optional<std::string> PmiExchange::get(const std::string& key) {
  std::string value;
  for (int piece = 0; piece < max_pieces; ++piece) {
    const std::string marked = ask(text("cmd=kvs-get;key={}.{};", key, piece))["value"];
    if (marked.empty()) break;
    value += marked.substr(1);
    if (marked.front() == last_piece) return value;
  }
  return std::nullopt;
}

void PmiExchange::enter_fence() {
  greet();
  fence_answer_.reset();
  std::string requests;
  for (int task = 0; task < tasks_; ++task) requests += pmi_message("cmd=kvs-fence;");
  send(requests);
}

bool PmiExchange::await_fence(const Deadline& deadline) {
  while (!fence_answer_) {
    if (!receive_message(deadline)) return false;
  }
  if ((*fence_answer_)["rc"] != "0") throw ExchangeBroken("a PMI2 fence has failed");
  // slurmstepd answers a fence on each task's socket in turn. Once it answers again it has done so on all,
  // and a task can empty its socket for a worker that wants PMI.
  if (tasks_ > 1) get("presto-absent");
  return true;
}

void PmiExchange::publish(const std::string& name, const std::string& value) {
  if (ask(text("cmd=name-publish;name={};port={};", name, replaced(value, ';', semicolon_in_pmi)))["rc"] !=
      "0")
    throw ExchangeBroken("srun takes no name");
}

std::optional<std::string> PmiExchange::look_up(const std::string& name) {
  Fields answer = ask(text("cmd=name-lookup;name={};", name));
  return answer["rc"] == "0" ? std::optional(answer["value"]) : std::nullopt;
}

void PmiExchange::pause(std::chrono::microseconds time) {
  std::this_thread::sleep_for(time);
}

}  // namespace presto
