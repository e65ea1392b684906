#include "helperd/installed/access.hpp"

#include "common/base/format.hpp"
#include "helperd/site/file_access.hpp"

namespace presto {

Findings access_findings(const std::string& file, mode_t needed, Finding if_closed, uid_t trusted_owner) {
  Findings findings;
  if (const std::string commands = commands_to_open(file, needed); !commands.empty()) {
    if_closed.fix = text("Run {}.", commands);
    findings += std::move(if_closed);
  }
  for (const auto& [path, status] : way_to(file)) {
    // In a sticky folder, nobody can replace another's file.
    const mode_t mode = S_ISDIR(status.st_mode) && (status.st_mode & S_ISVTX) != 0 ? 0 : status.st_mode;
    if ((mode & S_IWOTH) != 0) {
      findings += make_finding(Code::plugin_writable,
                               text("every user can change {}, and so what runs in others' jobs", path),
                               text("Run chmod go-w {}, or install elsewhere.", path));
    } else if ((status.st_uid != 0 && status.st_uid != trusted_owner) ||
               ((mode & S_IWGRP) != 0 && status.st_gid != 0)) {
      findings +=
          make_finding(Code::plugin_writable, Severity::warning,
                       text("users other than root can change {}, and so what runs in others' jobs", path),
                       text("Run chown root {0} and chmod go-w {0}, or install elsewhere.", path));
    }
  }
  return findings;
}

}  // namespace presto
