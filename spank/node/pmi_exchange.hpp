// The exchange over Slurm's PMI2, whose few commands are plain text on the task's PMI_FD. No library is
// needed.
#pragma once

#include <map>

#include "common/launch/exchange.hpp"

namespace presto {

// It speaks for all `tasks` of the node on one task's socket, since slurmstepd counts a fence's requests and
// not who sent them. So a task that hangs cannot hold up a fence. The other tasks' sockets get only the
// answers.
class PmiExchange : public Exchange {
 public:
  PmiExchange(int socket, int tasks) : socket_(socket), tasks_(tasks) {}

  void put(const std::string& key, const std::string& value) override;
  std::optional<std::string> get(const std::string& key) override;
  void enter_fence() override;
  bool await_fence(const Deadline& deadline) override;
  void publish(const std::string& name, const std::string& value) override;
  std::optional<std::string> look_up(const std::string& name) override;
  void pause(std::chrono::microseconds time) override;

 private:
  using Fields = std::map<std::string, std::string>;

  void greet();
  void send(const std::string& bytes) const;
  bool receive_more(const Deadline& deadline);
  bool receive_message(const Deadline& deadline);
  Fields ask(const std::string& command);

  int socket_;
  int tasks_;
  bool greeted_ = false;
  std::string received_;
  int answers_owed_ = 0;  // more than one where a request was given up
  Fields last_answer_;
  std::optional<Fields> fence_answer_;
};

}  // namespace presto
