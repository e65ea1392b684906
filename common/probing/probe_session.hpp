// Runs presto-probe as a child and talks to it. Nothing here throws or outlasts its deadline: a probe that
// cannot start, crashes or hangs comes back as a finding.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/deadline.hpp"
#include "common/base/environment.hpp"
#include "common/judgement/check_request.hpp"
#include "common/judgement/observations.hpp"
#include "common/system/descriptor.hpp"

namespace presto {

// Opened early, because a container may hide the path by the time it is run.
struct ProbeProgram {
  std::string path;
  Descriptor file;
};

ProbeProgram open_probe_program();

struct CheckResult {
  Findings findings;
  std::string ucx_version;
  std::string ucx_library;
  std::vector<std::string> host_staged_rails;  // over which GPU memory is best sent through the host
  std::vector<GpuSeen> gpus;
};

// Keeps in the slot what the checks found that changes its worker's variables. Call it before they are made.
void learn_from_checks(Slot& slot, const CheckResult& result);

class ProbeProcess;

// Probes of the checks that can go on to the proof, by the slot that each is to stand in for.
using IdleProbes = std::map<int, std::unique_ptr<ProbeProcess>>;

class ProbeSession {
 public:
  // Returns at once; the checks run meanwhile. `environment` is the whole of slot 0's worker's. One probe
  // looks at the node, and one more at each slot's GPU. They inherit the caller's user, limits and root, and
  // die with it.
  ProbeSession(const ProbeProgram& program, const CheckRequest& request, const Environment& environment);
  ~ProbeSession();  // ends and reaps the probes, so that their ports and GPUs are free

  CheckResult await_checks(const Deadline& deadline);

  // After checks that passed with `offer_proof`. A GPU's probe still has its context, and in exclusive mode
  // no other could get one.
  IdleProbes release_probes();

  // For an event loop, with `verbs_only`: call poll_checks() at once, and again whenever descriptor() is
  // readable, until it gives the result. It never blocks. To give up, call await_checks() with the deadline
  // that has passed.
  int descriptor() const;  // stays ours and open until the session ends; -1 if the probe could not start
  std::optional<CheckResult> poll_checks();

 private:
  struct Child;
  void conclude();

  CheckRequest request_;
  std::vector<Child> children_;  // the node's comes first
  std::optional<CheckResult> result_;
};

}  // namespace presto
