#include "common/run_folder/run_folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <filesystem>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/system/descriptor.hpp"
#include "common/system/files.hpp"

namespace presto {
namespace {

// NFS has links but no exclusive rename, other file systems the reverse, and object stores neither.
bool move_without_replacing(int folder, const char* from, const char* to) {
  if (::renameat2(folder, from, folder, to, RENAME_NOREPLACE) == 0) return true;
  if (errno == EEXIST) return false;
  if (::linkat(folder, from, folder, to, 0) == 0) return true;
  if (errno != EEXIST && !exists_in(folder, to)) return ::renameat(folder, from, folder, to) == 0;
  errno = EEXIST;
  return false;
}

}  // namespace

void refuse_unusable_run_folder(const std::string& folder, int error_number) {
  throw Refusal(
      make_finding(Code::run_folder_unusable,
                   text("cannot write to the run folder {}: {}", folder, describe_errno(error_number)),
                   how_to_choose_run_folder));
}

std::string counters_file_name(const std::string& node) {
  return text("counters-{}.json", node);
}

std::string record_end_mark(std::int64_t job, std::int64_t step) {
  return text(".{}.{}.ended", job, step);
}

std::optional<std::string> node_of_end_mark(const std::string& file_name) {
  if (!file_name.ends_with(".ended")) return std::nullopt;
  return std::filesystem::path(file_name).stem().stem().stem().string();
}

void refuse_used_run_folder(const std::string& folder) {
  throw Refusal(make_finding(
      Code::run_folder_in_use,
      text("the run folder {} holds the step.json, record or worker folders of another step", folder),
      "Give each step a folder of its own, as with --presto-dir=run-%j.%s, or move the old one away."));
}

void move_to_earlier(const std::string& run_folder, const std::string& name, const std::string& try_name) {
  const std::string kept = make_run_folder(text("{}/{}/{}", run_folder, earlier_folder_name, try_name));
  std::string target = text("{}/{}", kept, name);
  for (int copy = 2; exists_in(AT_FDCWD, target.c_str()); ++copy) target = text("{}/{}.{}", kept, name, copy);
  if (::rename(text("{}/{}", run_folder, name).c_str(), target.c_str()) != 0 && errno != ENOENT)
    refuse_unusable_run_folder(run_folder, errno);
}

std::string coordinator_with_login(const std::string& run_folder, const StepRecord& record) {
  constexpr std::size_t max_uri_bytes = 65536;
  return read_file(text("{}/{}", run_folder, login_file_name), max_uri_bytes).value_or(record.coordinator);
}

bool exists_in(int folder, const char* name) {
  struct stat ignored {};
  return ::fstatat(folder, name, &ignored, AT_SYMLINK_NOFOLLOW) == 0;
}

std::string make_run_folder(const std::string& path) {
  std::error_code fault;
  std::filesystem::create_directories(path, fault);
  // Other workers make the same folders at the same moment, so what counts is whether it is there now.
  std::error_code absent;
  const std::filesystem::path folder = std::filesystem::canonical(path, absent);
  if (!absent && std::filesystem::is_directory(folder, absent)) return folder;
  refuse_unusable_run_folder(path, fault ? fault.value() : ENOTDIR);
}

StepRecord read_step_file(const std::string& path) {
  constexpr std::size_t max_step_file_bytes = std::size_t{256} << 20U;
  try {
    const auto bytes = read_file(path, max_step_file_bytes);
    if (!bytes) throw std::runtime_error(describe_errno(errno));
    return parse_step_file(*bytes);
  } catch (const std::exception& fault) {
    throw Refusal(make_finding(Code::step_file_invalid, text("cannot read {}: {}", path, fault.what()),
                               "Name the folder that the step's --presto-dir named."));
  }
}

bool is_refusal_file(const std::string& path) {
  try {
    return has_error(read_step_file(path).findings);
  } catch (const Refusal&) {
    return false;
  }
}

bool write_whole_file(int folder, const std::string& name, std::string_view bytes, IfPresent if_present,
                      mode_t mode) {
  const std::string temporary =
      text(".{}.{}.{}", name, ::getpid(), std::chrono::steady_clock::now().time_since_epoch().count());
  Descriptor file(::openat(folder, temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file) return false;
  // A network file system may report a full disk only on close.
  const bool written =
      write_all(file.get(), bytes) && ::close(file.release()) == 0 &&
      (if_present == IfPresent::replace ? ::renameat(folder, temporary.c_str(), folder, name.c_str()) == 0
                                        : move_without_replacing(folder, temporary.c_str(), name.c_str()));
  const int fault = errno;
  ::unlinkat(folder, temporary.c_str(), 0);
  errno = fault;
  return written;
}

}  // namespace presto
