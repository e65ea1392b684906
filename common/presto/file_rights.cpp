#include "common/presto/file_rights.hpp"

#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>

namespace presto {
namespace {

constexpr const char* access_acl = "system.posix_acl_access";
constexpr const char* default_acl = "system.posix_acl_default";
constexpr const char* nfs4_acl = "system.nfs4_acl";

bool means_no_acl(int error) {
  return error == ENODATA || error == ENOTSUP;
}

// One that cannot be asked for may be there.
bool has_acl(const std::filesystem::path& path, const char* name) {
  return ::getxattr(path.c_str(), name, nullptr, 0) >= 0 || !means_no_acl(errno);
}

// What the run folder hands down would let in whoever it names.
bool drop_acl(int descriptor, const char* name) {
  if (::fgetxattr(descriptor, name, nullptr, 0) < 0) return means_no_acl(errno);
  return ::fremovexattr(descriptor, name) == 0;
}

}  // namespace

FileRights rights_of(const std::filesystem::path& path, const struct stat& status) {
  // Under an ACL, the mode does not tell who is kept out.
  const bool mode_tells = !has_acl(path, access_acl) && !has_acl(path, nfs4_acl);
  return {status.st_mode & (mode_tells ? 0777U : 0700U), status.st_gid};
}

FileRights rights_behind(const std::filesystem::path& folder, FileRights rights) {
  struct stat status {};
  const FileRights gate = ::stat(folder.c_str(), &status) == 0 ? rights_of(folder, status) : FileRights{0};
  const bool group_passes = (gate.mode & S_IXGRP) != 0;
  const bool others_pass = (gate.mode & S_IXOTH) != 0;
  if (group_passes && others_pass) return rights;
  // Nothing tells who of one group is in another.
  if (gate.group != rights.group) rights.mode &= S_IRWXU;
  if (!group_passes) rights.mode &= S_IRWXU | S_IRWXO;
  if (!others_pass) rights.mode &= S_IRWXU | S_IRWXG;
  return rights;
}

bool give_rights(int descriptor, const FileRights& rights, bool is_folder) {
  if (!drop_acl(descriptor, access_acl) || (is_folder && !drop_acl(descriptor, default_acl))) return false;
  mode_t mode = rights.mode | (is_folder ? S_IRWXU : S_IRUSR);
  if (rights.group && ::fchown(descriptor, static_cast<uid_t>(-1), *rights.group) != 0) {
    // Under another group, anyone may have been in the source's group, or outside it.
    const mode_t common = mode & (mode >> 3U) & S_IRWXO;
    mode = (mode & S_IRWXU) | common << 3U | common;
  }
  return ::fchmod(descriptor, mode) == 0;
}

}  // namespace presto
