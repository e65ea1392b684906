// Runs presto-probe as a child and talks to it. Nothing here throws or outlasts its deadline: a probe that
// cannot start, crashes or hangs comes back as a finding.
#pragma once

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
};

// Keeps in the slot what the checks found that changes its worker's variables. Call it before they are made.
void learn_from_checks(Slot& slot, const CheckResult& result);

class ProbeProcess;

class ProbeSession {
 public:
  // Returns at once; the checks run meanwhile. `environment` is the whole of slot 0's worker's. The probe
  // inherits the caller's user, limits and root, and dies with it.
  ProbeSession(const ProbeProgram& program, const CheckRequest& request, const Environment& environment);
  ~ProbeSession();  // ends and reaps the probe, so that its ports are free

  CheckResult await_checks(const Deadline& deadline);

  // After checks that passed with `offer_proof`: the probe, which has UCX loaded and can stand in for a slot.
  std::unique_ptr<ProbeProcess> release_probe();

  // For an event loop: call poll_checks() at once, and again whenever descriptor() is readable, until it
  // gives the result. It never blocks. To give up, call await_checks() with the deadline that has passed.
  int descriptor() const;  // stays ours and open until the session ends; -1 if the probe could not start
  std::optional<CheckResult> poll_checks();

 private:
  struct Child;
  std::unique_ptr<Child> child_;
};

}  // namespace presto
