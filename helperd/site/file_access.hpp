// Who can get at a file, judged by modes. Trying it would tell nothing when root asks. ACLs are not read.
#pragma once

#include <sys/stat.h>

#include <sys/types.h>
#include <string>
#include <vector>

#include "common/model/finding.hpp"

namespace presto {

struct PathStatus {
  std::string path;
  struct stat status {};
};

// The file and each folder above it, both as it is named and as its links resolve. Absent ones are left out.
std::vector<PathStatus> way_to(const std::string& file);

// The chmod commands after which every user has `needed` (of S_IRWXO) on the file; empty if they have it now.
std::string commands_to_open(const std::string& file, mode_t needed);

// Whether the daemon and users can read a helperd.toml. One that is only being checked may yet be moved out
// of a private folder.
Findings site_file_access(const std::string& file, bool may_be_moved);

// For a file that decides what root runs in slurmstepd. Every user needs the permissions `needed` (of
// S_IRWXO) on it, or `if_closed` is found, and none but root and `trusted_owner` may be able to change it.
Findings access_findings(const std::string& file, mode_t needed, Finding if_closed, uid_t trusted_owner = 0);

}  // namespace presto
