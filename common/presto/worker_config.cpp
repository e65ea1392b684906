#include "common/presto/worker_config.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <filesystem>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/presto/config_keys.hpp"
#include "common/presto/plain_text.hpp"
#include "common/presto/properties.hpp"
#include "common/presto/sizing.hpp"
#include "common/presto/template_files.hpp"

namespace presto {
namespace {

constexpr const char* config_file = "config.properties";
constexpr const char* node_file = "node.properties";
constexpr std::int64_t max_fixed_gb = std::int64_t{1} << 30U;

// "1.5GB" as Presto writes a size, or "512m" as the JVM does. 0 if it is neither.
double megabytes_in(const std::string& size) {
  const std::size_t digits = std::min(size.find_first_not_of("0123456789."), size.size());
  const std::vector<std::string> parts = split(size.substr(0, digits), '.');
  if (parts.empty()) return 0;
  auto amount = static_cast<double>(parse_integer(parts[0]).value_or(0));
  if (parts.size() > 1)
    amount += static_cast<double>(parse_integer((parts[1] + "000").substr(0, 3)).value_or(0)) / 1000;
  const std::string_view unit = trim(std::string_view(size).substr(digits));
  const char letter =
      unit.empty() ? 'b' : static_cast<char>(std::tolower(static_cast<unsigned char>(unit[0])));
  const std::size_t power = std::string_view("bkmgtp").find(letter);
  return power == std::string_view::npos ? 0 : std::ldexp(amount, static_cast<int>(power) * 10 - 20);
}

// The two files that we edit.
struct MainFiles {
  Engine engine;
  std::string folder;  // the template, for findings
  Properties config;
  Properties node;

  static bool is_nodes(std::string_view key) { return key.starts_with("node."); }
  Properties& home_of(std::string_view key) { return is_nodes(key) ? node : config; }
  std::string path_of(std::string_view key) const {
    return folder + (is_nodes(key) ? node_file : config_file);
  }

  // A Java server reads both files as one.
  std::optional<std::string> get(std::string_view key) const {
    const auto value = (is_nodes(key) ? node : config).get(key);
    return value || engine == Engine::native ? value : (is_nodes(key) ? config : node).get(key);
  }

  std::optional<std::int64_t> gigabytes(std::string_view key) const {
    const auto value = parse_integer(get(key).value_or(""));
    return value && *value >= 0 && *value <= max_fixed_gb ? value : std::nullopt;
  }

  // 0 if the key is absent, or is not a size.
  double megabytes(std::string_view key) const {
    return megabytes_in(get(key).value_or("") + (key.ends_with("-gb") ? "GB" : ""));
  }
};

MainFiles parse_main_files(const TemplateFiles& files, const Request& request, Findings& findings) {
  MainFiles parsed{request.engine, (std::filesystem::path(request.etc_template) / "").string()};
  for (const auto& [name, properties] : {std::pair(config_file, &parsed.config), {node_file, &parsed.node}}) {
    const auto file = files.find(name);
    if (file != files.end() && !file->second.is_folder) {
      *properties = parse_properties(file->second.content, request.engine, parsed.folder + name);
      findings += properties->findings;
    } else if (file != files.end() || properties == &parsed.config) {
      throw Refusal(make_finding(
          Code::template_unreadable, text("the template {} has no file {}", request.etc_template, name),
          "Give --presto-etc a worker's etc folder, with config.properties and node.properties."));
    }
  }
  return parsed;
}

Findings apply_key(MainFiles& files, const ConfigKey& key) {
  if (key.value.find_first_of("\r\n") != std::string::npos) {
    return {make_finding(Code::config_unwritable, text("the value of {} would hold a line break", key.name),
                         "Take it out of the run folder's name or the site's Presto keys.")};
  }
  const auto theirs = files.get(key.name);
  if (key.role == KeyRole::identity || key.role == KeyRole::rival) {
    for (Properties* file : {&files.config, &files.node}) {
      if (key.value.empty()) file->erase(key.name);
      if (file->get(key.name)) file->set(key.name, key.value);
    }
  }
  if (!files.get(key.name) && key.role != KeyRole::rival && !key.value.empty()) {
    files.home_of(key.name).set(key.name, key.value);
  }
  if (key.role != KeyRole::fabric || !theirs || *theirs == key.value) return {};
  return {make_finding(Code::template_hinders_exchange,
                       text("{} sets {} to other than {}, which the exchange on this fabric needs",
                            files.path_of(key.name), key.name, key.value),
                       "Remove the line, and the worker gets the right value.")};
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

bool is_loopback_uri(std::string_view uri) {
  std::string host(uri.substr(uri.find("//") + 2));
  host = host.substr(0, host.find('/'));
  host = host.substr(host.rfind('@') + 1);
  host = host.substr(0, host.starts_with('[') ? host.find(']') + 1 : host.find(':'));
  if (host.starts_with("127.")) return host.find_first_not_of("0123456789.") == std::string::npos;
  return host == "localhost" || host.starts_with("localhost.") || host == "0.0.0.0" || host == "[::1]" ||
         host == "[::]";
}

// The URI is never quoted, since it may hold a password.
Findings check_discovery_uri(const MainFiles& files, const Worker& worker) {
  std::string uri = files.get("discovery.uri").value_or("");
  std::erase(uri, '\\');
  if (uri.empty() || uri.find("${") != std::string::npos) return {};
  std::ranges::transform(uri, uri.begin(), [](unsigned char c) { return std::tolower(c); });
  if (!uri.starts_with("http://") && !uri.starts_with("https://")) {
    return {make_finding(
        Code::template_uri_invalid,
        files.path_of("discovery.uri") + " has a discovery.uri that begins with neither http:// nor https://",
        "Write it as http://HOST:PORT, or give --presto-coordinator=URI.")};
  }
  // On a single node, each worker's id is the index of its slot.
  if (worker.id == worker.slot.index || !is_loopback_uri(uri)) return {};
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
    if (files.megabytes(key) <= static_cast<double>(sizes.slot_mb)) continue;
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
    if (files.megabytes(whole) == 0 || files.megabytes(part) <= files.megabytes(whole)) continue;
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
  if (worker.slot.index > 0 && files.gigabytes("async-cache-ssd-gb").value_or(0) > 0 &&
      files.get("async-cache-ssd-path").value_or("").find(worker.node_id) == std::string::npos &&
      !files.get("async-cache-ssd-path").value_or("").starts_with("${")) {
    findings +=
        make_finding(Code::template_path_shared, "the workers of a node share one async-cache-ssd-path",
                     "Set it to ${NAME}, and export a path of its own for each worker.");
  }
  return findings;
}

Findings size_heap(TemplateFiles& files, const MainFiles& edited, const Sizes& sizes) {
  Findings findings;
  std::string& options = files["jvm.config"].content;
  std::string rewritten;
  bool has_maximum = false;
  auto heap_mb = static_cast<double>(sizes.java_heap_mb);
  for (const std::string plain = plain_text(options); const std::string_view line : lines_of(plain)) {
    rewritten.append(line) += '\n';
    const std::string option(trim(line));
    for (const char* start : {"-Xmx", "-XX:MaxHeapSize", "-XX:MaxRAM"}) {
      has_maximum = has_maximum || option.starts_with(start);
    }
    for (const std::string_view start : {"-Xmx", "-XX:MaxHeapSize=", "-Xms", "-XX:InitialHeapSize="}) {
      if (!option.starts_with(start)) continue;
      const double size_mb = megabytes_in(option.substr(start.size()));
      // A JVM does not start with -Xms above -Xmx.
      heap_mb = std::max(heap_mb, std::ceil(size_mb));
      if (size_mb > static_cast<double>(sizes.slot_mb))
        findings += slot_exceeded(edited.folder + "jvm.config", option);
    }
  }
  options = has_maximum ? rewritten : rewritten + text("-Xmx{:.0f}m\n", heap_mb);
  return findings;
}

// Catalogs and the like stay byte for byte, unless the engine would misread them.
Findings mend_other_files(TemplateFiles& files, const MainFiles& edited) {
  Findings findings;
  for (auto& [name, file] : files) {
    if (file.is_folder || !name.ends_with(".properties") || name == config_file || name == node_file)
      continue;
    if (edited.engine == Engine::java) {
      file.content = plain_text(file.content);
    } else if (name == "velox.properties" || std::filesystem::path(name).parent_path() == "catalog") {
      const Properties properties = parse_properties(file.content, edited.engine, edited.folder + name);
      findings += properties.findings;
      if (!properties.plain) file.content = properties.str();
    }
  }
  return findings;
}

Findings edit_template(TemplateFiles& files, const Request& request, const Site& site, const Worker& worker,
                       const std::string& data_folder) {
  Findings findings;
  MainFiles edited = parse_main_files(files, request, findings);
  const Sizes sizes =
      size_worker(worker.slot, {edited.gigabytes("system-memory-gb"), edited.gigabytes("query-memory-gb"),
                                edited.gigabytes("system-mem-limit-gb")});
  const Findings misfits = check_memory(edited, sizes);
  findings += misfits;
  for (const ConfigKey& key : worker_keys(request, site, worker, data_folder, size_figures(sizes))) {
    findings += apply_key(edited, key);
  }
  // A line that could not be read may be the very key.
  if (!has_error(findings)) findings += check_required_keys(edited);
  if (misfits.empty()) findings += check_size_order(edited);
  findings += check_discovery_uri(edited, worker);
  findings += check_written_paths(edited, worker);
  findings += mend_other_files(files, edited);
  files[config_file].content = edited.config.str();
  files[node_file].content = edited.node.str();
  if (request.engine == Engine::java) findings += size_heap(files, edited, sizes);
  return findings;
}

}  // namespace

Findings render_worker_config(const Request& request, const Site& site, const Worker& worker,
                              const std::string& worker_folder) {
  Findings findings;
  try {
    const std::string run_folder = std::filesystem::path(worker_folder).parent_path();
    TemplateFiles files = read_template(request.etc_template, run_folder, findings);
    findings += edit_template(files, request, site, worker, worker_folder + "/data");
    if (has_error(findings)) return findings;
    write_template(files, worker_folder + "/etc");
    // Logs and spilled rows are nobody else's business.
    write_template({{"", {.is_folder = true, .rights = {0700}}}}, worker_folder + "/data");
  } catch (...) {
    findings += finding_of_current_exception();
  }
  return findings;
}

}  // namespace presto
