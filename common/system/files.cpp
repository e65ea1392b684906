#include "common/system/files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <memory>

#include "common/base/strings.hpp"
#include "common/system/descriptor.hpp"

namespace presto {

std::optional<std::string> read_file(const std::string& path, std::size_t limit) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0) return std::nullopt;
  if (!S_ISREG(status.st_mode)) {
    errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    return std::nullopt;
  }
  std::string content;
  std::array<char, 16384> buffer;
  for (;;) {
    const ssize_t got = ::read(file.get(), buffer.data(), buffer.size());
    if (got == 0) return content;
    if (got < 0 && errno != EINTR) return std::nullopt;
    if (got > 0) content.append(buffer.data(), static_cast<std::size_t>(got));
    if (content.size() > limit) {
      errno = EFBIG;
      return std::nullopt;
    }
  }
}

std::string read_attribute(const std::string& path) {
  return std::string(trim(read_file(path, 65536).value_or("")));
}

std::optional<std::int64_t> read_integer_attribute(const std::string& path) {
  return parse_integer(read_attribute(path));
}

std::string real_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  return ::realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : "";
}

bool make_private_folder(const std::string& path) {
  struct stat status {};
  if (::mkdir(path.c_str(), S_IRWXU) != 0 || ::stat(path.c_str(), &status) != 0) return false;
  // A project's folder hands down its group, against which quota is counted.
  return (status.st_mode & ACCESSPERMS) == S_IRWXU ||
         ::chmod(path.c_str(), S_IRWXU | (status.st_mode & S_ISGID)) == 0;
}

bool write_private_file(const std::string& path, std::string_view bytes) {
  constexpr mode_t mode = S_IRUSR | S_IWUSR;
  Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  // NFS reports a full disk only on close.
  return file && ::fchmod(file.get(), mode) == 0 && write_all(file.get(), bytes) &&
         ::close(file.release()) == 0;
}

std::string identify_root() {
  struct stat root {};
  ::stat("/", &root);
  return std::to_string(root.st_dev) + ':' + std::to_string(root.st_ino);
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  const auto close_folder = [](DIR* open) { ::closedir(open); };
  const std::unique_ptr<DIR, decltype(close_folder)> folder(::opendir(path.c_str()), close_folder);
  if (!folder) return names;
  while (const dirent* entry = ::readdir(folder.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

bool holds_file(const std::string& folder, std::string_view name) {
  return std::ranges::binary_search(list_folder(folder), name);
}

}  // namespace presto
