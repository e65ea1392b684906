// One node's part of the fabric proof. It listens on the slots' ports as the workers will, and tries the legs
// of each round. A probe that cannot start, crashes or hangs comes back as a finding.
#pragma once

#include <chrono>
#include <list>
#include <map>

#include "common/probing/probe_process.hpp"
#include "common/probing/slot_probe_messages.hpp"

namespace presto {

struct ProofRequest {
  std::string node;
  Fabric fabric = Fabric::off;  // with `off`, only the HTTP ports are tried
  std::vector<Slot> slots;
  Site site;
  Environment inherited;  // what a worker has before the slot's variables are set
  Environment users;      // whose UCX values beat the profile's
  std::string worker_command;
  bool bind = false;  // each probe to the CPUs of its slots, for measuring
  Settings config;    // as in CheckRequest
};

class ProofSession {
 public:
  // Returns at once; the probes start meanwhile. `round` tells which of its rails each slot uses.
  // Those of `idle` are used again if their variables allow that.
  ProofSession(const ProbeProgram& program, ProofRequest request, const Round& round, IdleProbes idle = {});
  ProofSession(const ProofSession&) = delete;
  ProofSession& operator=(const ProofSession&) = delete;
  ~ProofSession();  // afterwards the ports are free

  // Waits until every slot listens. If a fault is added to `faults`, the node has no slots.
  ProofNode await_listening(const Deadline& deadline, Findings& faults);

  // Sends to `target` and serves `source`, either of which may have no slots, and then tries the legs within
  // the node if the round has them. It takes up to three quarters of `timeout`.
  NodeResult try_legs(const Round& round, const ProofNode& target, const ProofNode& source,
                      std::chrono::milliseconds timeout);

  // Lets the probes exit while the caller does other work.
  void dismiss();

 private:
  struct GroupProbe {
    int group = 0;
    IdSet slots;
    std::unique_ptr<ProbeProcess> process;
    std::size_t asked = 0;  // how many ports or legs its last order had
  };

  void start_probe(const ProbeProgram& program, GroupProbe& probe, const Round& round);
  template <typename Answer>
  std::optional<Answer> await_answer(GroupProbe& probe, const char* doing, const Deadline& deadline,
                                     Findings& faults);
  std::vector<LegResult> send_legs(const Round& round, const ProofNode& target,
                                   const std::vector<Leg>& outgoing, const std::vector<Leg>& incoming,
                                   std::chrono::milliseconds timeout, std::chrono::milliseconds most,
                                   Findings& faults);
  std::vector<RailReading> read_rails(const Round& round, const std::vector<Leg>& incoming,
                                      const Deadline& lag);

  ProofRequest request_;
  ProofNode node_;
  Findings start_faults_;
  std::vector<Descriptor> plain_listeners_;
  std::list<GroupProbe> probes_;
  std::vector<RailReading> baseline_;  // counters as the round began
  int pause_seconds_ = 0;
  bool all_arrived_ = false;  // of the last legs that were to come in
  ExchangeManner manner_;
  bool uses_ephemeral_ports_ = false;
  bool listens_on_tcp_ = true;  // and not through rdmacm, which no TCP connection finds
};

}  // namespace presto
