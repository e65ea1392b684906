#pragma once

#include <map>
#include <set>

#include "common/base/deadline.hpp"
#include "common/proof/legs.hpp"

namespace presto {

// The plain TCP connections of one round: to the HTTP port of each slot that a leg goes to, and, where a leg
// has failed, those that tell a firewall from a lost route and both from a fault of the fabric.
class PortTrial {
 public:
  // Tries the HTTP ports.
  PortTrial(const ProofNode& target, const std::vector<Leg>& legs, const Deadline& deadline);

  // Shows whether a firewall guards the ephemeral ports, on which UCX's tcp transport listens.
  void try_spare_port(const Deadline& deadline);

  // Gives each leg that TCP does not get through the outcome that says so.
  void explain(std::vector<LegResult>& legs, bool ucx_listens_on_tcp, const Deadline& deadline);

 private:
  using Place = std::pair<std::string, int>;  // address and port

  void try_places(const std::vector<Place>& places, const Deadline& deadline);
  int failure_at(const Place& place) const;

  const ProofNode& target_;
  std::map<Place, int> failures_;  // errno, or 0
  std::set<std::string> blocks_spare_port_;
};

}  // namespace presto
