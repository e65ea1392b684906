#include "common/presto/worker_config.hpp"

#include <unistd.h>

#include <filesystem>

#include "common/base/strings.hpp"
#include "common/presto/cluster_variables.hpp"
#include "common/presto/config_checks.hpp"
#include "common/presto/worker_disks.hpp"
#include "common/system/files.hpp"
#include "common/worker/worker_contract.hpp"

namespace presto {
namespace {

constexpr const char* https_key = "http-server.https.enabled";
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

// Peers dial the port of a task's URI + 3, and with HTTPS that URI has the HTTPS port.
Findings check_exchange_port(const MainFiles& files, const Worker& worker, const Environment& user) {
  const bool is_cpu_exchange = !worker.slot.gpu && value_of(user, "VELOX_UCX_CPU_EXCHANGE") != "0";
  const bool uses_ucx = files.engine == Engine::native && worker.fabric != Fabric::off && worker.count > 1 &&
                        (is_cpu_exchange || reads_as_true(files.get("cudf.exchange").value_or("")));
  if (!uses_ucx || !reads_as_true(files.get(https_key).value_or(""))) return {};
  return {make_finding(
      Code::exchange_behind_https,
      files.path_of(https_key) +
          " turns on HTTPS, so peers would dial the UCX exchange on a port where it does not listen",
      "UCX does not encrypt. To exchange over HTTPS, give --presto-ucx=off; otherwise remove " +
          std::string(https_key) + '.')};
}

Findings edit_template(TemplateFiles& files, const Request& request, const Site& site, const Worker& worker,
                       const std::string& worker_folder, const ConfigOverrides& overrides,
                       const Environment& user) {
  Findings findings;
  Environment variables = env_file_variables(user);
  variables.insert(user.begin(), user.end());
  MainFiles edited = open_main_files(files, request.engine, request.etc_template, overrides, findings,
                                     identity_key_names(request),
                                     request.engine == Engine::native ? variables : Environment{});
  const Sizes sizes = size_worker(
      worker.slot, {gigabytes_of(edited, "system-memory-gb"), gigabytes_of(edited, "query-memory-gb"),
                    gigabytes_of(edited, "system-mem-limit-gb")});
  // A line that could not be read may be the very key that seems to be missing.
  const bool is_readable = !has_error(findings);
  const Findings misfits = check_slot_memory(edited, sizes);
  findings += misfits;
  std::vector<ConfigKey> keys = worker_keys(request, site, worker, worker_folder + "/data",
                                            size_figures(sizes), edited.get("cudf.enabled") == "false");
  // Whoever turns the exchange off on the command line needs no warning of that.
  if (std::ranges::count(overrides, "cudf.exchange", &ConfigOverride::key) > 0 &&
      edited.get("cudf.exchange") == "false")
    std::erase_if(keys, [](const ConfigKey& key) { return key.name == "cudf.exchange"; });
  findings += add_keys(edited, std::move(keys));
  if (is_readable) {
    findings += check_membership(edited, worker);
    findings += check_exchange_port(edited, worker, user);
    findings += separate_ssd_cache(edited, worker, request.workers > 1);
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

Settings foreseen_config(const Request& request, const Site& site, const Worker& worker,
                         const Environment& user) {
  constexpr std::size_t most_bytes = std::size_t{1} << 20U;
  Settings config;
  const std::string bytes = read_file(request.etc_template + '/' + config_file, most_bytes).value_or("");
  for (const PropertyLine& line : parse_properties(bytes, request.engine, "").lines)
    config[line.key] = line.value;
  for (const ConfigOverride& change : overrides_in(user)) {
    if (change.file == config_file) config[change.key] = change.value;
  }
  for (const ConfigKey& key : worker_keys(request, site, worker, "", {}, false))
    config.try_emplace(key.name, key.value);
  return config;
}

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
