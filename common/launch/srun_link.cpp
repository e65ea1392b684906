#include "common/launch/srun_link.hpp"

#include <algorithm>
#include <utility>

namespace presto {

void SrunLink::put(const char* topic, std::string value) {
  entry_.emplace_back(topic);
  entry_.push_back(std::move(value));
}

Message SrunLink::await(const Deadline& deadline) {
  for (;; on_waiting_()) {
    std::optional<Message> message = link_.receive(deadline.within(std::chrono::seconds(5)));
    if (message && message->front() == from_srun::abandon) throw RelayLost(RelayLost::Cause::abandoned);
    if (message) return std::move(*message);
    if (link_.has_ended()) throw RelayLost(RelayLost::Cause::gone);
    if (deadline.passed()) return {};
  }
}

std::string SrunLink::end_round() {
  using namespace std::chrono_literals;
  constexpr std::chrono::seconds for_srun_to_answer{8};
  link_.send(std::exchange(entry_, {to_srun::enter}));
  // The margin lets a node tell by itself what has held it up for the whole timeout.
  std::chrono::milliseconds patience = timeout_ + std::min<std::chrono::milliseconds>(timeout_ / 6, 1s);
  for (;;) {
    Message answer = await(Deadline(patience));
    if (answer.empty()) {
      link_.send({to_srun::overdue});
      answer = await(Deadline(for_srun_to_answer));
    }
    if (answer.empty()) throw RelayLost(RelayLost::Cause::silent);
    on_waiting_();
    if (answer[0] == from_srun::open) return answer.at(1);
    patience = std::chrono::milliseconds(number_in(answer.at(1)));
  }
}

Message SrunLink::ask(const Message& request) {
  link_.send(request);
  Message answer = await(Deadline(timeout_));
  if (answer.empty()) throw RelayLost(RelayLost::Cause::silent);
  answer.erase(answer.begin());
  return answer;
}

std::string SrunLink::get(const char* topic, int node) {
  return ask({to_srun::get, topic, std::to_string(node)}).at(0);
}

Message SrunLink::get_all(const char* topic) {
  return ask({to_srun::get, topic});
}

}  // namespace presto
