#pragma once

#include <optional>

#include "common/proof/legs.hpp"

namespace presto {

struct ProofJudgement {
  Findings findings;              // if the proof ended here
  std::optional<Round> next;      // the round that is still wanted, by the schedule or to tell suspects apart
  bool blames_addresses = false;  // other addresses might mend what failed
};

// Sees all results so far, and blames the fewest things that explain them. `planned` is the schedule.
ProofJudgement judge(const Proof& proof, const std::vector<Round>& planned);

}  // namespace presto
