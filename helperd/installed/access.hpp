#pragma once

#include <sys/types.h>

#include <string>

#include "common/model/finding.hpp"

namespace presto {

// For a file that decides what root runs in slurmstepd. Every user needs the permissions `needed` (of
// S_IRWXO) on it, or `if_closed` is found, and none but root and `trusted_owner` may be able to change it.
Findings access_findings(const std::string& file, mode_t needed, Finding if_closed, uid_t trusted_owner = 0);

}  // namespace presto
