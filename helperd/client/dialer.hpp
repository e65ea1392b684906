// Many short TCP and HTTP calls at once, through libcurl. It takes no proxy from the environment.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "helperd/host/gate.hpp"

namespace presto {

struct RemoteCall {
  std::string url;
  bool only_connects = false;
  std::optional<std::string> body;  // to POST
  bool deletes = false;
  std::vector<std::string> headers{"X-Presto-User: presto-slots"};
  std::chrono::seconds time{5};
};

struct CallResult {
  std::string failure;  // empty if the call went through
  int status = 0;
  std::string body;
  std::vector<std::string> headers;  // "Name: value"
};

class Dialer {
 public:
  using Handler = std::function<void(const CallResult&)>;

  // With a gate, every call goes through it.
  explicit Dialer(std::optional<Gate> gate = std::nullopt);
  Dialer(const Dialer&) = delete;
  Dialer& operator=(const Dialer&) = delete;
  ~Dialer();

  // Each call has a deadline. Calls beyond a few hundred wait their turn, to stay below the limit on files.
  void dial(RemoteCall call, Handler handler);

  // Runs handlers, until no call is left or the time is up.
  void run_for(std::chrono::milliseconds time);

  // One call, and its result.
  CallResult ask(RemoteCall call);

 private:
  struct Queue;
  std::unique_ptr<Queue> queue_;
};

}  // namespace presto
