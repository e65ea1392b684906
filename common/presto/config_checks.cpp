#include "common/presto/config_checks.hpp"

#include <algorithm>

#include "common/base/format.hpp"
#include "common/model/http_uri.hpp"
#include "common/presto/data_size.hpp"

namespace presto {
namespace {

constexpr const char* query_limit_key = "query.max-memory-per-node";
constexpr const char* total_query_limit_key = "query.max-total-memory-per-node";

// 0 if the key is absent, or is not a size.
double megabytes_of(const MainFiles& files, std::string_view key) {
  return megabytes_in(files.get(key).value_or("") + (key.ends_with("-gb") ? "GB" : "")).value_or(0);
}

std::string setting_of(const MainFiles& files, std::string_view key) {
  return text("{}={}", key, files.get(key).value_or(""));
}

bool is_loopback(const std::string& host) {
  if (host.starts_with("127.")) return host.find_first_not_of("0123456789.") == std::string::npos;
  return host == "localhost" || host.starts_with("localhost.") || host == "0.0.0.0" || host == "::1" ||
         host == "::";
}

// The URI is never quoted, since it may hold a password.
Findings check_discovery_uri(const MainFiles& files, const Worker& worker) {
  std::string uri = files.get("discovery.uri").value_or("");
  std::erase(uri, '\\');
  if (uri.empty()) {
    return {make_finding(Code::template_key_missing,
                         "the workers have no discovery.uri, and would join no cluster",
                         "Give --presto-coordinator=URI, or set discovery.uri in the template.")};
  }
  if (uri.find("${") != std::string::npos) return {};
  const auto parts = parse_http_uri(uri);
  if (!parts) {
    return {make_finding(
        Code::template_uri_invalid,
        files.path_of("discovery.uri") + " has a discovery.uri that is not http:// or https:// with a host",
        "Write it as http://HOST:PORT, or give --presto-coordinator=URI.")};
  }
  // On a single node, each worker's id is the index of its slot.
  if (worker.id == worker.slot.index || !is_loopback(parts->host)) return {};
  return {make_finding(Code::coordinator_is_local,
                       "discovery.uri names each worker's own node, but the step has several nodes",
                       "Give --presto-coordinator the coordinator's host name, as http://HOST:PORT.")};
}

Finding slot_exceeded(const std::string& path, const std::string& setting, const Sizes& sizes) {
  return make_finding(Code::template_exceeds_slot,
                      text("{} sets {}, more than a worker's {} MB of memory", path, setting, sizes.slot_mb),
                      "Remove the line, and the worker is sized to its slot. Or ask Slurm for more memory.");
}

Finding sizes_disagree(const MainFiles& files, bool is_harmless, const std::string& part,
                       const std::string& whole) {
  return make_finding(
      Code::template_sizes_disagree, error_unless(is_harmless),
      text("with {}{}, a server has {}, which is above {}", files.folder, config_file, part, whole),
      "Remove these sizes from the template, or put them in order.");
}

Findings check_order(const MainFiles& files, const char* part, const char* whole, bool is_harmless) {
  if (megabytes_of(files, whole) == 0 || megabytes_of(files, part) <= megabytes_of(files, whole)) return {};
  return {sizes_disagree(files, is_harmless, setting_of(files, part), "its " + setting_of(files, whole))};
}

}  // namespace

Findings check_membership(const MainFiles& files, const Worker& worker) {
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
  // Airlift's NodeConfig. A native worker takes any name, but no coordinator can have it.
  const std::string name = files.get("node.environment").value_or("");
  if (!name.starts_with("${") &&
      (name.starts_with('_') ||
       name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos)) {
    findings += make_finding(
        Code::template_value_misread,
        text("{} has node.environment={}, which Presto rejects", files.path_of("node.environment"),
             name.substr(0, 40)),
        "Use small letters, digits and _, do not begin with _, and give the coordinator the same name.");
  }
  if (files.engine == Engine::java && files.get("coordinator") == "true") {
    findings += make_finding(Code::template_is_coordinators, error_unless(worker.count == 1),
                             files.path_of("coordinator") + " makes every worker a coordinator",
                             "Remove coordinator=true, or give --presto-etc the workers' template.");
  }
  for (const char* key : {"system-memory-gb", "query-memory-gb", "memory-arbitrator-kind", "cudf.enabled"}) {
    if (files.engine == Engine::native || !files.config.get(key)) continue;
    findings +=
        make_finding(Code::template_value_misread,
                     text("{} sets {}, with which a Java server does not start", files.path_of(key), key),
                     "Remove the keys of native workers, or leave out --presto-engine=java.");
  }
  return findings += check_discovery_uri(files, worker);
}

Findings check_slot_memory(const MainFiles& files, const Sizes& sizes) {
  Findings findings;
  if (sizes.slot_gb == 0) {
    // A heap can be given in megabytes, and a native worker's memory cannot.
    constexpr std::int64_t least_java_mb = 256;
    findings += make_finding(Code::slot_memory_small,
                             error_unless(files.engine == Engine::java && sizes.slot_mb >= least_java_mb),
                             text("a worker has {} MB of memory, and Presto needs 1 GB", sizes.slot_mb),
                             "Ask Slurm for more with --mem, or for whole nodes with --exclusive --mem=0, or "
                             "start fewer workers per node.");
    if (has_error(findings)) return findings;
  }
  const auto check = [&](const char* key) {
    if (megabytes_of(files, key) > static_cast<double>(sizes.slot_mb))
      findings += slot_exceeded(files.path_of(key), setting_of(files, key), sizes);
  };
  for (const char* key : {"system-memory-gb", "query-memory-gb", "system-mem-limit-gb", query_limit_key})
    check(key);
  if (files.engine == Engine::java) check(total_query_limit_key);
  return findings;
}

// As LocalMemoryManager does when a Java server starts.
Findings check_heap(const MainFiles& files, const JvmOptions& options, const Sizes& sizes) {
  constexpr const char* headroom_key = "memory.heap-headroom-per-node";
  constexpr double default_headroom = 0.3;
  Findings findings;
  for (const auto& [option, megabytes] : options.heap_sizes()) {
    if (megabytes > static_cast<double>(sizes.slot_mb))
      findings += slot_exceeded(files.folder + jvm_file, option, sizes);
  }
  findings += check_order(files, query_limit_key, total_query_limit_key, false);
  const char* limit = files.get(total_query_limit_key) ? total_query_limit_key : query_limit_key;
  const double heap = options.largest_heap_mb().value_or(0);
  const double headroom =
      files.get(headroom_key) ? megabytes_of(files, headroom_key) : heap * default_headroom;
  if (heap > 0 && megabytes_of(files, limit) + headroom > heap) {
    const std::string query = files.get(limit) ? setting_of(files, limit) + " and " : "";
    findings += sizes_disagree(files, false, text("{}{:.0f} MB of {}", query, headroom, headroom_key),
                               text("its heap of {:.0f} MB", heap));
  }
  return findings;
}

// PrestoServer::initializeVeloxMemory checks the first two, if there is an arbitrator. The others only make a
// limit idle, or pushback early.
Findings check_size_order(const MainFiles& files) {
  const bool is_unchecked = files.get("memory-arbitrator-kind").value_or("").empty();
  Findings findings = check_order(files, "query-memory-gb", "system-memory-gb", is_unchecked);
  findings += check_order(files, "shared-arbitrator.reserved-capacity", "query-memory-gb", is_unchecked);
  findings += check_order(files, query_limit_key, "system-memory-gb", true);
  return findings += check_order(files, "system-memory-gb", "system-mem-limit-gb", true);
}

}  // namespace presto
