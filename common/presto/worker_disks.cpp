#include "common/presto/worker_disks.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"

namespace presto {
namespace {

constexpr const char* spill_key = "experimental.spiller-spill-path";
constexpr const char* ssd_key = "async-cache-ssd-path";
constexpr const char* default_ssd_path = "/mnt/flash/async_cache.";

bool has_ssd_cache(const MainFiles& files) {
  const std::string size = files.get("async-cache-ssd-gb").value_or("0");
  return files.engine == Engine::native && parse_integer(size) != 0 &&
         files.get("async-data-cache-enabled") != "false";
}

// The servers make the folders that are missing, so the nearest one that exists decides.
Findings check_folder(const std::filesystem::path& folder, const char* key, bool is_harmless) {
  if (!folder.is_absolute() || folder.string().find("${") != std::string::npos) return {};
  std::filesystem::path nearest = folder;
  std::error_code ignored;
  while (!std::filesystem::exists(std::filesystem::symlink_status(nearest, ignored)) &&
         nearest.has_relative_path())
    nearest = nearest.parent_path();
  if (::faccessat(AT_FDCWD, (nearest / ".").c_str(), W_OK | X_OK, AT_EACCESS) == 0) return {};
  const std::string why = describe_errno(errno);
  return {make_finding(
      Code::worker_disk_unusable, error_unless(is_harmless),
      text("the workers cannot write to {}, their {} ({}: {})", folder.string(), key, nearest.string(), why),
      "Mount the disk on these nodes, or name a folder that you can write on each. If only the worker's own "
      "container has it, give --presto-verify=off.")};
}

}  // namespace

// Velox appends a number to the path for each file. It takes no lock, and by default checks no sum, so two
// workers would read each other's bytes as table data.
Findings separate_ssd_cache(MainFiles& files, const Worker& worker, bool shares_node) {
  if (!has_ssd_cache(files)) return {};
  std::string path = files.get(ssd_key).value_or(default_ssd_path);
  if (path.starts_with("${") && !shares_node) return {};  // its own script or image sets it
  if (!path.starts_with('/')) {
    return {make_finding(
        Code::template_value_misread,
        text("{} has an {} that is not a full path", files.path_of(ssd_key), ssd_key),
        "Begin it with a slash, or set its variable in the job. Each worker gets files of its own there.")};
  }
  // The next step with this port may be another user's.
  if (path.find(worker.node_id) == std::string::npos)
    path +=
        text("{}{}-{}.", path.ends_with('/') || path.ends_with('.') ? "" : ".", ::getuid(), worker.node_id);
  return files.apply({ssd_key, path, KeyRole::identity});
}

Findings check_disks(const MainFiles& files) {
  const std::string spill = files.get(spill_key).value_or("");
  Findings findings;
  if (files.engine == Engine::java) {
    // A Java server makes them as it starts, whether it may spill or not.
    for (const std::string& folder : split(spill, ','))
      findings += check_folder(trim(folder), spill_key, false);
    return findings;
  }
  findings += check_folder(spill, spill_key, files.get("spill-enabled") != "true");
  if (has_ssd_cache(files))
    findings +=
        check_folder(std::filesystem::path(files.get(ssd_key).value_or("")).parent_path(), ssd_key, false);
  return findings;
}

Findings check_writes_into_template(const MainFiles& files) {
  Findings findings;
  for (const char* key : {spill_key, ssd_key, "log.path", "http-server.log.path"}) {
    const std::string path = files.get(key).value_or("");
    if (!path.starts_with('/') || !lies_within(path, files.folder)) continue;
    findings +=
        make_finding(Code::template_path_shared,
                     text("with {} as it is in {}, workers write into the template", key, files.path_of(key)),
                     "Name a place outside the template.");
  }
  return findings;
}

}  // namespace presto
