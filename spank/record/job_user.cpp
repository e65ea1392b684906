#include "spank/record/job_user.hpp"

#include <grp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "spank/node/spank_items.hpp"

namespace presto {

bool become_user(spank_t spank) {
  const auto user = spank_item<uid_t>(spank, S_JOB_UID);
  const auto group = spank_item<gid_t>(spank, S_JOB_GID);
  gid_t* groups = nullptr;
  int count = 0;
  expect_spank_success(spank_get_item(spank, S_JOB_SUPPLEMENTARY_GIDS, &groups, &count), "tell the groups");
  // This process holds a copy of slurmstepd's memory, which the user may not read whatever fs.suid_dumpable
  // is.
  return ::setgroups(static_cast<std::size_t>(count), groups) == 0 && ::setresgid(group, group, group) == 0 &&
         ::setresuid(user, user, user) == 0 && ::prctl(PR_SET_DUMPABLE, 0) == 0;
}

}  // namespace presto
