// The launch's proof between two hosts, with the same schedule, probes and judge.
#pragma once

#include <map>
#include <optional>

#include "common/base/json.hpp"
#include "common/probing/proof_session.hpp"
#include "helperd/slots/fabric/peer_connection.hpp"
#include "helperd/trial/node_trial.hpp"

namespace presto {

// Both hosts run the same rounds and judge the same results, so neither has to decide for the other.
class TwoHostProof {
 public:
  TwoHostProof(NodeTrial& trial, CheckResult checked, LineChannel other, bool calls,
               std::chrono::seconds timeout)
      : trial_(trial),
        checked_(std::move(checked)),
        other_(std::move(other)),
        own_(calls ? 1 : 0),
        timeout_(timeout) {}

  // Adds to the trial's findings. Throws Refusal.
  void run(int megabytes);

  const Proof& proof() const { return proof_; }
  int own() const { return own_; }

  // What one of this host's rails counted in the first round.
  RailCounters counted_on(const std::string& rail) const;

 private:
  Json swap(const Json& ours) { return parse_json(swap_lines(other_, dump_json(ours), Deadline(timeout_))); }
  template <typename Value>
  std::vector<Value> of_both(const Value& ours) {
    std::vector<Value> both(2, ours);
    swap(ours).get_to(both[1 - own_]);
    return both;
  }
  Round agree_on_first_round(int megabytes);
  void choose_ports(bool shares_host);
  bool listen(const Round& round);
  NodeResult try_legs(const Round& round);
  bool attempt(int megabytes);

  NodeTrial& trial_;
  CheckResult checked_;
  LineChannel other_;
  int own_;
  std::chrono::seconds timeout_;
  std::optional<ProofSession> session_;
  Proof proof_;
  std::map<std::string, RailCounters> counted_;
};

}  // namespace presto
