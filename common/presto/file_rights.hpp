// Who may use a file, as a mode and a group that let in nobody whom the file keeps out.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <optional>

namespace presto {

struct FileRights {
  mode_t mode = 0644;
  std::optional<gid_t> group;
};

// `status` is that of `path`, links followed. A file with an ACL counts as its owner's alone.
FileRights rights_of(const std::filesystem::path& path, const struct stat& status);

// `rights` without all who may be unable to pass through `folder`.
FileRights rights_behind(const std::filesystem::path& folder, FileRights rights);

// For a new file or folder of ours, which stays open to us. False, with errno, if it fails.
bool give_rights(int descriptor, const FileRights& rights, bool is_folder);

}  // namespace presto
