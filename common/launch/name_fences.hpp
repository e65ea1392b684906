// Fences for a small step, made of the names that srun keeps. PMI2's own fence comes back by way of slurmd,
// and slurmstepd then takes no request for 10 ms; a name takes a fraction of a millisecond. But every node
// asks srun for every other node's, which a large step cannot afford.
#pragma once

#include <map>

#include "common/launch/exchange.hpp"

namespace presto {

// All that a node puts in one round becomes one name's value, which holds under a million bytes.
constexpr bool suits_name_fences(int nodes, int workers) {
  return nodes <= 4 && workers <= 128;
}

std::string name_of_fence_entry(int fence, int node);

class NameFences {
 public:
  NameFences(Exchange& names, int node, int nodes) : names_(names), node_(node), nodes_(nodes) {}

  void put(const std::string& key, const std::string& value) { unpublished_[key] = value; }
  std::optional<std::string> get(const std::string& key) const;
  void enter();

  // Asks srun for the entries that are missing, and may throw ExchangeBroken.
  bool has_opened();

  // Until the next has_opened(). The longer the wait, the less a late answer matters.
  std::chrono::microseconds pause() const;

 private:
  using Values = std::map<std::string, std::string>;

  Exchange& names_;
  int node_;
  int nodes_;
  int fence_ = 0;
  int nodes_collected_ = 0;
  bool has_published_ = false;
  Deadline::Clock::time_point entered_;
  Values unpublished_;
  Values values_;
};

}  // namespace presto
