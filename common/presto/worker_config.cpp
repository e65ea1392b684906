#include "common/presto/worker_config.hpp"

#include <filesystem>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/http_uri.hpp"
#include "common/presto/data_size.hpp"
#include "common/presto/jvm_options.hpp"
#include "common/presto/main_files.hpp"
#include "common/presto/sizing.hpp"
#include "common/presto/template_files.hpp"

namespace presto {
namespace {

constexpr std::int64_t max_fixed_gb = std::int64_t{1} << 30U;

std::optional<std::int64_t> gigabytes_of(const MainFiles& files, std::string_view key) {
  const auto value = parse_integer(files.get(key).value_or(""));
  return value && *value >= 0 && *value <= max_fixed_gb ? value : std::nullopt;
}

// 0 if the key is absent, or is not a size.
double megabytes_of(const MainFiles& files, std::string_view key) {
  return megabytes_in(files.get(key).value_or("") + (key.ends_with("-gb") ? "GB" : "")).value_or(0);
}

Findings check_required_keys(const MainFiles& files) {
  Findings findings;
  const auto require = [&](const char* key, const char* what) {
    if (!files.get(key).value_or("").empty()) return;
    findings += make_finding(
        Code::template_key_missing,
        text("{} does not set {}, without which a worker does not start", files.path_of(key), key),
        text("Add {}={}.", key, what));
  };
  require("node.environment", "<the same name as the coordinator's>");
  if (files.engine == Engine::native) {
    require("presto.version", "<the same version as the coordinator's>");
    require("node.location", "<any name>");
  }
  if (files.get("discovery.uri").value_or("").empty()) {
    findings +=
        make_finding(Code::coordinator_unknown, "the workers have no discovery.uri, and will join no cluster",
                     "Give --presto-coordinator=URI, or set discovery.uri in the template.");
  }
  if (files.engine == Engine::java && files.get("coordinator") == "true") {
    findings += make_finding(Code::template_is_coordinators,
                             files.path_of("coordinator") + " makes every worker a coordinator",
                             "Remove coordinator=true, or give --presto-etc the workers' template.");
  }
  return findings;
}

bool is_loopback(const std::string& host) {
  if (host.starts_with("127.")) return host.find_first_not_of("0123456789.") == std::string::npos;
  return host == "localhost" || host.starts_with("localhost.") || host == "0.0.0.0" || host == "[::1]" ||
         host == "[::]";
}

// The URI is never quoted, since it may hold a password.
Findings check_discovery_uri(const MainFiles& files, const Worker& worker) {
  std::string uri = files.get("discovery.uri").value_or("");
  std::erase(uri, '\\');
  if (uri.empty() || uri.find("${") != std::string::npos) return {};
  const auto host = host_of_http_uri(uri);
  if (!host) {
    return {make_finding(
        Code::template_uri_invalid,
        files.path_of("discovery.uri") + " has a discovery.uri that is not http:// or https:// with a host",
        "Write it as http://HOST:PORT, or give --presto-coordinator=URI.")};
  }
  // On a single node, each worker's id is the index of its slot.
  if (worker.id == worker.slot.index || !is_loopback(*host)) return {};
  return {make_finding(Code::coordinator_is_local,
                       "discovery.uri names each worker's own node, but the step has several nodes",
                       "Give --presto-coordinator the coordinator's host name, as http://HOST:PORT.")};
}

Finding slot_exceeded(const std::string& path, const std::string& setting) {
  return make_finding(Code::template_exceeds_slot,
                      text("{} sets {}, more than a worker's share of memory", path, setting),
                      "Remove the line, and the worker is sized to its slot.");
}

Findings check_memory(const MainFiles& files, const Sizes& sizes) {
  if (sizes.slot_gb == 0) {
    return {make_finding(Code::slot_memory_small,
                         "a worker has less than 1 GB of memory, too little for Presto",
                         "Ask Slurm for more (--mem=0 gives all of it), or start fewer workers per node.")};
  }
  Findings findings;
  for (const char* key : {"system-memory-gb", "query-memory-gb", "system-mem-limit-gb",
                          "query.max-memory-per-node", "query.max-total-memory-per-node"}) {
    if (megabytes_of(files, key) <= static_cast<double>(sizes.slot_mb)) continue;
    findings += slot_exceeded(files.path_of(key), text("{}={}", key, files.get(key).value_or("")));
  }
  return findings;
}

// For the sizes as the worker gets them, ours among them.
Findings check_size_order(const MainFiles& files) {
  Findings findings;
  for (const auto& [part, whole] : {std::pair("query.max-memory-per-node", "system-memory-gb"),
                                    {"query-memory-gb", "system-memory-gb"},
                                    {"system-memory-gb", "system-mem-limit-gb"}}) {
    if (megabytes_of(files, whole) == 0 || megabytes_of(files, part) <= megabytes_of(files, whole)) continue;
    findings +=
        make_finding(Code::template_sizes_disagree,
                     text("with {}, a worker has {}={}, which is above its {}={}", files.path_of(part), part,
                          files.get(part).value_or(""), whole, files.get(whole).value_or("")),
                     "Remove these sizes from the template, or put them in order.");
  }
  return findings;
}

// Paths are the user's text and stay as they are, also where that is unwise.
Findings check_written_paths(const MainFiles& files, const Worker& worker) {
  Findings findings;
  for (const char* key :
       {"experimental.spiller-spill-path", "async-cache-ssd-path", "log.path", "http-server.log.path"}) {
    const std::string path = files.get(key).value_or("");
    if (!path.starts_with('/') || !lies_within(path, files.folder)) continue;
    findings +=
        make_finding(Code::template_path_shared,
                     text("with {} as it is in {}, workers write into the template", key, files.path_of(key)),
                     "Name a place outside the template.");
  }
  if (worker.slot.index > 0 && gigabytes_of(files, "async-cache-ssd-gb").value_or(0) > 0 &&
      files.get("async-cache-ssd-path").value_or("").find(worker.node_id) == std::string::npos &&
      !files.get("async-cache-ssd-path").value_or("").starts_with("${")) {
    findings +=
        make_finding(Code::template_path_shared, "the workers of a node share one async-cache-ssd-path",
                     "Set it to ${NAME}, and export a path of its own for each worker.");
  }
  return findings;
}

Findings size_heap(TemplateFiles& files, const MainFiles& edited, const Sizes& sizes,
                   const std::string& worker_folder) {
  JvmOptions options(files[jvm_file].content, edited.folder + jvm_file);
  Findings findings = options.findings();
  for (const auto& [option, megabytes] : options.heap_sizes()) {
    if (megabytes > static_cast<double>(sizes.slot_mb))
      findings += slot_exceeded(edited.folder + jvm_file, option);
  }
  options.default_temporary_folder(worker_folder + "/tmp");
  options.default_heap(sizes.slot_mb, sizes.java_heap_mb);
  files[jvm_file].content = options.str();
  return findings;
}

bool has_memory_limit(const MainFiles& files) {
  return files.get("system-mem-limit-gb").value_or("0") != "0";
}

Findings edit_template(TemplateFiles& files, const Request& request, const Site& site, const Worker& worker,
                       const std::string& worker_folder, const ConfigOverrides& overrides) {
  Findings findings;
  MainFiles edited = open_main_files(files, request.engine, request.etc_template, overrides, findings);
  const Sizes sizes = size_worker(
      worker.slot, {gigabytes_of(edited, "system-memory-gb"), gigabytes_of(edited, "query-memory-gb"),
                    gigabytes_of(edited, "system-mem-limit-gb")});
  const Findings misfits = check_memory(edited, sizes);
  findings += misfits;
  for (const ConfigKey& key : worker_keys(request, site, worker, worker_folder + "/data", size_figures(sizes),
                                          edited.get("cudf.enabled") == "false")) {
    // presto_server does not start with pushback and no limit.
    if (key.name == "system-mem-pushback-enabled" && !has_memory_limit(edited)) continue;
    findings += edited.apply(key);
  }
  // A line that could not be read may be the very key.
  if (!has_error(findings)) findings += check_required_keys(edited);
  if (misfits.empty()) findings += check_size_order(edited);
  findings += check_discovery_uri(edited, worker);
  findings += check_written_paths(edited, worker);
  findings += close_main_files(edited, files);
  if (request.engine == Engine::java) findings += size_heap(files, edited, sizes, worker_folder);
  return findings;
}

}  // namespace

Findings render_worker_config(const Request& request, const Site& site, const Worker& worker,
                              const std::string& worker_folder, const ConfigOverrides& overrides) {
  Findings findings;
  try {
    const std::string run_folder = std::filesystem::path(worker_folder).parent_path();
    TemplateFiles files = read_template(request.etc_template, run_folder, findings);
    findings += edit_template(files, request, site, worker, worker_folder, overrides);
    if (has_error(findings)) return findings;
    write_server_folder(files, worker_folder);
  } catch (...) {
    findings += finding_of_current_exception();
  }
  return findings;
}

}  // namespace presto
