// An agent's end of the relay in srun.
#pragma once

#include <functional>
#include <stdexcept>

#include "common/messaging/relay.hpp"

namespace presto {

// There will be no verdict: srun has said so, has gone, or does not answer.
class RelayLost : public std::runtime_error {
 public:
  enum class Cause { abandoned, gone, silent };

  explicit RelayLost(Cause why) : std::runtime_error("srun's relay is lost"), cause(why) {}
  Cause cause;
};

// The nodes talk in rounds. What a node puts in one, all can get once it has ended, until it puts another
// value of that topic. A call that waits has a deadline, and throws RelayLost.
class SrunLink {
 public:
  // `on_waiting` is called every few seconds of a wait.
  SrunLink(MessageLink& link, std::chrono::milliseconds timeout, std::function<void()> on_waiting)
      : link_(link), timeout_(timeout), on_waiting_(std::move(on_waiting)) {}

  void put(const char* topic, std::string value);

  // Waits for all nodes. Gives what the first node has put as word_topic in this round.
  std::string end_round();

  std::string get(const char* topic, int node);
  Message get_all(const char* topic);  // in the step's order

  void send(const Message& message) { link_.send(message); }
  Message ask(const Message& request);

 private:
  Message await(const Deadline& deadline);  // empty at the deadline

  MessageLink& link_;
  std::chrono::milliseconds timeout_;
  std::function<void()> on_waiting_;
  Message entry_{to_srun::enter};
};

}  // namespace presto
