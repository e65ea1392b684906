// What users other than root may take of the daemon.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>

#include "helperd/daemon/event_loop.hpp"

namespace presto {

inline constexpr int max_connections_per_user = 32;
inline constexpr int max_connections_of_all_users = 256;
inline constexpr int user_requests_per_second = 100;

class UserLimits {
 public:
  explicit UserLimits(int connections_of_all) : room_(connections_of_all) {}

  bool admit(uid_t user, Clock::time_point now);
  void leave(uid_t user);

  // How long an admitted user's request must wait. A second's worth may come at once. Waiting, unlike a
  // refusal, slows a loop down without breaking it.
  Clock::duration pace(uid_t user, Clock::time_point now);

 private:
  struct Usage {
    int connections = 0;
    Clock::time_point paid_until;  // when the requests so far would have ended, at the allowed rate
  };

  int room_;
  std::map<uid_t, Usage> users_;
};

}  // namespace presto
