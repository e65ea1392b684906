#include "helperd/slots/cluster/coordinator_config.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <iterator>
#include <limits>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/presto/config_checks.hpp"
#include "common/run_folder/run_folder.hpp"
#include "common/system/files.hpp"
#include "common/system/random.hpp"
#include "helperd/client/session_variables.hpp"
#include "helperd/slots/cluster/query_keeper.hpp"

namespace presto {
namespace {

constexpr const char* session_manager_file = "session-property-config.properties";
constexpr const char* identity_key = "node.environment";
constexpr const char* optional_keys_file = "optional.properties";
constexpr const char* session_rules_file = "session-property-config.json";
// A JVM needs the rest for its threads, code and buffers.
constexpr std::int64_t heap_percent = 80;
constexpr std::int64_t fallback_memory_mb = 1280;

// The files of config/coordinator-catalog/ take the place of the catalogs that all servers share.
TemplateFiles coordinator_template(const ClusterSettings& settings, const std::string& run_folder,
                                   Findings& findings) {
  if (real_path(settings.coordinator.etc).empty()) {
    throw Refusal(make_finding(Code::cluster_config_missing, "there is no folder " + settings.coordinator.etc,
                               "Give --config a copy of the templates' config/ folder."));
  }
  TemplateFiles files = read_template(settings.coordinator.etc, run_folder, findings);
  const std::string own_catalogs = settings.config + "/coordinator-catalog";
  if (real_path(own_catalogs).empty()) return files;
  const TemplateFiles own = read_template(own_catalogs, run_folder, findings);
  files["catalog"].is_folder = true;
  for (const auto& [name, file] : own) {
    if (name.ends_with(".properties") && name.find('/') == std::string::npos) files["catalog/" + name] = file;
  }
  return files;
}

ConfigOverrides parsed_overrides(const std::vector<std::string>& settings) {
  ConfigOverrides overrides;
  for (const std::string& setting : settings) overrides.push_back(*parse_override(setting));
  return overrides;
}

// It makes the splits, so it gets a catalog's keys from --set too. Its own come last, and win.
ConfigOverrides coordinator_overrides(const ClusterSettings& settings, const TemplateFiles& files) {
  ConfigOverrides overrides = parsed_overrides(settings.workers.overrides);
  std::erase_if(overrides, [&](const ConfigOverride& change) {
    return !change.file.starts_with("catalog/") || !files.contains(change.file);
  });
  std::ranges::copy(parsed_overrides(settings.coordinator.overrides), std::back_inserter(overrides));
  return overrides;
}

// Statements that show or change metadata, and those that write, are of other types.
void add_exchange_rule(TemplateFiles& files) {
  Json rules = Json::array();
  for (const char* type : {"SELECT", "EXPLAIN"}) {
    rules.push_back({{"queryType", type}, {"sessionProperties", {{cudf_exchange_property, "true"}}}});
  }
  files[session_rules_file].content = dump_json(rules, 2) + '\n';
  // The launcher links etc into the server's working folder.
  files[session_manager_file].content = text(
      "session-property-config.configuration-manager=file\nsession-property-manager.config-file=etc/{}\n",
      session_rules_file);
}

std::int64_t memory_left_by_workers(const CoordinatorNote& note) {
  const auto left = static_cast<std::int64_t>(default_coordinator_bytes(note.node_bytes) >> 20U);
  return left > 0 ? left : fallback_memory_mb;
}

// A hundredth of a node's memory, as velox-testing has it, and no less than Presto's default.
std::uint64_t broadcast_limit_mb(const CoordinatorNote& note) {
  return std::max<std::uint64_t>((note.node_bytes >> 20U) / 100, 100);
}

}  // namespace

CoordinatorConfig::CoordinatorConfig(const ClusterSettings& settings, const std::string& run_folder)
    : settings_(settings),
      files_(coordinator_template(settings, run_folder, findings_)),
      main_(open_main_files(files_, Engine::java, settings.coordinator.etc,
                            coordinator_overrides(settings, files_), findings_)),
      jvm_(files_[jvm_file].content, main_.folder + jvm_file) {
  constexpr std::size_t random_digits = 12;
  // Whoever types the coordinator's has workers of their own to add.
  const bool is_typed = std::ranges::count(parsed_overrides(settings.coordinator.overrides), identity_key,
                                           &ConfigOverride::key) > 0;
  const std::optional<std::string> name = main_.get(identity_key);
  identity_ = is_typed && name ? *name
                               : text("{}_{}", name && name->find('$') == std::string::npos ? *name : "slurm",
                                      random_word().substr(0, random_digits));
  if (settings.step_options.contains("record")) findings_ += make_time_to_keep_queries(main_.config);
  findings_ += jvm_.findings();
  findings_ += close_main_files(main_, files_);
  if (files_.contains(optional_keys_file)) {
    optional_keys_ = parse_properties(files_.at(optional_keys_file).content, Engine::java,
                                      main_.folder + optional_keys_file);
    findings_ += optional_keys_.findings;
  }
  if (settings.coordinator_heap_mb == 0) return;
  jvm_.forget_heap();
  jvm_.default_heap(0, settings.coordinator_heap_mb);
}

std::int64_t CoordinatorConfig::memory_mb() const {
  double heap = jvm_.largest_heap_mb().value_or(0);
  for (const JvmOptions::HeapSize& size : jvm_.heap_sizes()) heap = std::max(heap, size.megabytes);
  return static_cast<std::int64_t>(heap) * 100 / heap_percent;
}

bool CoordinatorConfig::has_session_manager() const {
  return files_.contains(session_manager_file);
}

void CoordinatorConfig::write(const std::string& folder, const CoordinatorNote& note,
                              bool exchange_rule) const {
  MainFiles main = main_;
  std::vector<ConfigKey> keys{{"http-server.http.port", std::to_string(settings_.port), KeyRole::identity},
                              {"discovery.uri", settings_.server_uri(), KeyRole::identity},
                              {"node.data-dir", folder + "/data", KeyRole::identity},
                              {identity_key, identity_, KeyRole::identity},
                              {"coordinator", "true", KeyRole::identity},
                              {"discovery-server.enabled", "true"},
                              {"node.id", "coordinator"}};
  if (note.workers > 1) keys.push_back({"single-node-execution-enabled", "false", KeyRole::rival});
  if (settings_.kind != WorkerKind::java)
    keys.push_back({"join-max-broadcast-table-size", text("{}MB", broadcast_limit_mb(note))});
  for (const ConfigKey& key : keys) {
    if (const Findings faults = main.apply(key); has_error(faults)) throw Refusal(faults.front());
  }
  const char* tag = settings_.kind == WorkerKind::java
                        ? "java"
                        : (settings_.kind == WorkerKind::gpu ? "native-gpu" : "native-cpu");
  // A release that lacks a key refuses it in config.properties, and passes over it in node.properties.
  Properties optional = optional_keys_;
  if (!optional.get("cluster-tag")) optional.set("cluster-tag", tag);
  for (const PropertyLine& line : optional.lines) {
    if (!line.key.empty() && !main.get(line.key)) main.node.set(line.key, line.value);
  }

  JvmOptions jvm = jvm_;
  const std::int64_t memory = memory_mb() > 0 ? memory_mb() : memory_left_by_workers(note);
  jvm.default_temporary_folder(folder + "/tmp");
  jvm.default_heap(memory, memory * heap_percent / 100);
  const Sizes any_size{.slot_mb = std::numeric_limits<std::int64_t>::max()};
  if (const Findings faults = check_heap(main, jvm, any_size); has_error(faults))
    throw Refusal(faults.front());

  TemplateFiles files = files_;
  close_main_files(main, files);
  files[jvm_file].content = jvm.str();
  if (exchange_rule) add_exchange_rule(files);
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
  if (!make_private_folder(folder)) refuse_unusable_run_folder(folder, errno);
  write_server_folder(files, folder);
}

}  // namespace presto
