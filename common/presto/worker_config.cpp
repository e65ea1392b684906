#include "common/presto/worker_config.hpp"

#include <unistd.h>

#include <filesystem>

#include "common/base/strings.hpp"
#include "common/presto/config_checks.hpp"
#include "common/presto/worker_disks.hpp"

namespace presto {
namespace {

constexpr std::int64_t max_fixed_gb = std::int64_t{1} << 30U;

std::optional<std::int64_t> gigabytes_of(const MainFiles& files, std::string_view key) {
  const auto value = parse_integer(files.get(key).value_or(""));
  return value && *value >= 0 && *value <= max_fixed_gb ? value : std::nullopt;
}

Findings size_heap(TemplateFiles& files, const MainFiles& edited, const Sizes& sizes,
                   const std::string& worker_folder, bool sizes_fit) {
  JvmOptions options(files[jvm_file].content, edited.folder + jvm_file);
  Findings findings = options.findings();
  options.default_temporary_folder(worker_folder + "/tmp");
  options.default_heap(sizes.slot_mb, sizes.java_heap_mb);
  if (sizes_fit && findings.empty()) findings += check_heap(edited, options, sizes);
  files[jvm_file].content = options.str();
  return findings;
}

Findings add_keys(MainFiles& files, std::vector<ConfigKey> keys) {
  constexpr long velox_page_bytes = 4096;
  // Velox's mmap allocator aborts on other pages, or in older builds miscounts.
  if (files.engine == Engine::native && ::sysconf(_SC_PAGESIZE) != velox_page_bytes)
    keys.push_back({"use-mmap-allocator", "false", KeyRole::identity});
  Findings findings;
  for (const ConfigKey& key : keys) {
    // presto_server does not start with pushback and no limit.
    if (key.name != "system-mem-pushback-enabled" || files.get("system-mem-limit-gb").value_or("0") != "0")
      findings += files.apply(key);
  }
  return findings;
}

Findings edit_template(TemplateFiles& files, const Request& request, const Site& site, const Worker& worker,
                       const std::string& worker_folder, const ConfigOverrides& overrides,
                       const Environment& user) {
  Findings findings;
  MainFiles edited = open_main_files(files, request.engine, request.etc_template, overrides, findings,
                                     identity_key_names(request));
  const Sizes sizes = size_worker(
      worker.slot, {gigabytes_of(edited, "system-memory-gb"), gigabytes_of(edited, "query-memory-gb"),
                    gigabytes_of(edited, "system-mem-limit-gb")});
  // A line that could not be read may be the very key that seems to be missing.
  const bool is_readable = !has_error(findings);
  const Findings misfits = check_slot_memory(edited, sizes);
  findings += misfits;
  findings += add_keys(edited, worker_keys(request, site, worker, worker_folder + "/data",
                                           size_figures(sizes), edited.get("cudf.enabled") == "false"));
  if (is_readable) {
    findings += check_membership(edited, worker);
    findings += separate_ssd_cache(edited, worker, user);
    findings += check_writes_into_template(edited);
    if (request.verify != Verify::off) findings += check_disks(edited);
  }
  findings += close_main_files(edited, files);
  if (request.engine == Engine::java) {
    findings += size_heap(files, edited, sizes, worker_folder, !has_error(misfits));
  } else if (misfits.empty()) {
    findings += check_size_order(edited);
  }
  return findings;
}

}  // namespace

Findings render_worker_config(const Request& request, const Site& site, const Worker& worker,
                              const std::string& worker_folder, const ConfigOverrides& overrides,
                              const Environment& user) {
  Findings findings;
  try {
    const std::string run_folder = std::filesystem::path(worker_folder).parent_path();
    TemplateFiles files = read_template(request.etc_template, run_folder, findings);
    findings += edit_template(files, request, site, worker, worker_folder, overrides, user);
    if (has_error(findings)) return findings;
    write_server_folder(files, worker_folder);
  } catch (...) {
    findings += finding_of_current_exception();
  }
  return findings;
}

}  // namespace presto
