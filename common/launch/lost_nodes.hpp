// What a node does when a round has failed: it finds out why, and whether it is the one to say so.
#pragma once

#include "common/launch/leader.hpp"
#include "common/launch/node_exchange.hpp"

namespace presto {

struct FailedRound {
  bool may_be_last = false;  // so the other nodes' workers may be running, and nobody may miss this node
  std::function<std::string(int node)> address_of;  // empty where none is known; may throw ExchangeBroken
};

struct Explanation {
  std::optional<Finding> cause;  // only on the node that tells it
  bool srun_answers = true;
};

Explanation explain_failed_round(const FailedRound& round, NodeExchange& nodes, const LaunchPlace& place,
                                 NodeServices& services);

}  // namespace presto
