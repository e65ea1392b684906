// How the nodes of a step talk before their workers start. Slurm's PMI2 is one implementation.
#pragma once

#include <chrono>
#include <optional>
#include <stdexcept>
#include <string>

#include "common/base/deadline.hpp"

namespace presto {

// A request was not answered in time, or was refused.
class ExchangeBroken : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// One node's end. No call waits without a deadline, and any may throw ExchangeBroken.
class Exchange {
 public:
  Exchange() = default;
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  virtual ~Exchange() = default;

  // What a node puts before a fence, every node can get after it. A fence opens when all have entered it.
  virtual void put(const std::string& key, const std::string& value) = 0;
  virtual std::optional<std::string> get(const std::string& key) = 0;
  virtual void enter_fence() = 0;
  virtual bool await_fence(const Deadline& deadline) = 0;  // false: not yet, and it may be awaited again

  // Names that srun keeps. They need no fence, and srun's own watch sees them.
  virtual void publish(const std::string& name, const std::string& value) = 0;
  virtual std::optional<std::string> look_up(const std::string& name) = 0;

  virtual void pause(std::chrono::microseconds time) = 0;
};

}  // namespace presto
