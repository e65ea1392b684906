// Fences for a small step, made of the names that srun keeps. PMI2's own fence goes back by way of slurmd, and
// slurmstepd then takes no request for 10 ms; a name takes a fraction of a millisecond. But every node asks
// srun for every other node's, which a large step cannot afford.
#pragma once

#include <map>

#include "common/launch/exchange.hpp"

namespace presto {

// All that a node puts in one round becomes one name's value, which holds under a million bytes.
constexpr bool suits_name_fences(int nodes, int workers) {
  return nodes <= 4 && workers <= 256;
}

class NameFences : public Exchange {
 public:
  NameFences(Exchange& names, int node, int nodes) : names_(names), node_(node), nodes_(nodes) {}

  void put(const std::string& key, const std::string& value) override { unpublished_[key] = value; }
  std::optional<std::string> get(const std::string& key) override;
  void enter_fence() override;
  bool await_fence(const Deadline& deadline) override;
  void publish(const std::string& name, const std::string& value) override { names_.publish(name, value); }
  std::optional<std::string> look_up(const std::string& name) override { return names_.look_up(name); }
  void pause(std::chrono::microseconds time) override { names_.pause(time); }

 private:
  using Values = std::map<std::string, std::string>;

  bool collect();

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
