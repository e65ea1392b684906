#include "helperd/daemon/private_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"

namespace presto {

Descriptor open_private_file(const std::string& path, int access) {
  struct stat present {};
  if (::lstat(path.c_str(), &present) == 0) {
    const bool is_private = S_ISREG(present.st_mode) && present.st_uid == ::geteuid() &&
                            present.st_nlink == 1 && (present.st_mode & (S_IRWXG | S_IRWXO)) == 0;
    if (!is_private && ::unlink(path.c_str()) != 0) return {};
  }
  return Descriptor(::open(path.c_str(), access | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
}

void refuse_run_folder(std::string_view verb, const std::string& path) {
  const int failure = errno;
  std::string fix =
      "The admin must give presto-helperd a folder there that its user owns, as RuntimeDirectory in "
      "its unit does.";
  if (failure == ENOSPC)
    fix = "The admin must make room on that file system; df and df -i show what is full.";
  if (failure == EROFS) fix = "The admin must mount that file system for writing again.";
  throw Refusal(make_finding(Code::daemon_folder_unusable,
                             text("presto-helperd cannot {} {}: {}", verb, path, describe_errno(failure)),
                             fix));
}

}  // namespace presto
