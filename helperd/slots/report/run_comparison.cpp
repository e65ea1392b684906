#include "helperd/slots/report/run_comparison.hpp"

#include <array>
#include <set>

#include "common/base/format.hpp"
#include "common/base/host_range.hpp"
#include "common/base/strings.hpp"
#include "common/presto/plain_text.hpp"
#include "common/presto/properties.hpp"
#include "common/record/secrets.hpp"
#include "common/record_files/record_files.hpp"
#include "common/system/files.hpp"
#include "helperd/slots/report/worker_facts.hpp"
#include "helperd/start/start_contract.hpp"

namespace presto {
namespace {

// In the order in which they are shown.
enum class Topic { transports, versions, image, ucx, config, placement };
constexpr std::array<const char*, 6> topic_names{"transports", "versions", "image",
                                                 "ucx",        "config",   "placement"};

struct RunFact {
  std::string value;
  std::string shown;
};

// A topic that is absent is unknown, and a name that is absent within a topic is not set.
using RunFacts = std::map<Topic, std::map<std::string, RunFact>>;

void set_fact(RunFacts& facts, Topic topic, const std::string& name, const std::string& value) {
  facts[topic][name] = {value, value};
}

// They follow from the run's nodes, ports and folder, and so differ between any two runs.
bool is_identity(std::string_view name) {
  constexpr std::array<std::string_view, 11> names{"node.id",
                                                   "node.environment",
                                                   "http-server.https.port",
                                                   "node.internal-address",
                                                   "node.ip",
                                                   "node.data-dir",
                                                   "http-server.http.port",
                                                   "discovery.uri",
                                                   "cudf.exchange.server.port",
                                                   "VELOX_UCX_CPU_PORT",
                                                   "UCX_LOG_FILE"};
  return std::ranges::count(names, name) > 0;
}

// A catalog's keys are a connector's own, so their names do not tell which values are secrets.
bool is_figure(std::string_view value) {
  constexpr std::size_t longest_figure = 5;
  const std::size_t digits = std::min(value.find_first_not_of("0123456789."), value.size());
  return value == "true" || value == "false" ||
         (digits > 0 && digits <= longest_figure && value.size() <= digits + 2);
}

struct ConfigEntry {
  std::string file;  // "catalog/hive.properties"
  std::string key;
  std::string value;
};

void read_config_file(const StoredRun& run, const std::string& etc, const std::string& file,
                      std::vector<ConfigEntry>& entries) {
  const std::string content = plain_text(read_run_file(etc + file));
  if (content.find('\0') != std::string::npos) throw std::invalid_argument("it is not text");
  if (file == "jvm.config") {
    for (const std::string_view line : lines_of(content)) {
      const std::string option(trim(line));
      const std::size_t equals = option.find('=');
      if (!option.starts_with('-')) continue;
      entries.push_back(
          {file, option.substr(0, equals), equals == std::string::npos ? "set" : option.substr(equals + 1)});
    }
    return;
  }
  for (const PropertyLine& line :
       parse_properties(content, run.step ? run.step->engine : Engine::native, file).lines) {
    if (!line.key.empty()) entries.push_back({file, line.key, line.value});
  }
}

// The folder may have been copied since, so its path at the time is taken from the server's data folder.
void mask_run_folder(std::vector<ConfigEntry>& entries, const std::string& server) {
  const auto data = std::ranges::find(entries, "node.data-dir", &ConfigEntry::key);
  const std::string tail = text("/{}/data", server);
  if (data == entries.end() || !data->value.ends_with(tail) || data->value == tail) return;
  const std::string folder = data->value.substr(0, data->value.size() - tail.size() + 1);
  for (ConfigEntry& entry : entries) {
    if (const std::size_t at = entry.value.find(folder); at != std::string::npos)
      entry.value.replace(at, folder.size(), "(run folder)/");
  }
}

// `server` is a folder of the run folder. `prefix` goes before each name.
void add_config(RunFacts& facts, const StoredRun& run, const std::string& server, std::string_view prefix,
                Findings& unreadable) {
  const std::string etc = text("{}/{}/etc/", run.folder, server);
  std::vector<ConfigEntry> entries;
  for (const std::string inner : {"", "catalog/"}) {
    for (const std::string& name : list_folder(etc + inner)) {
      if (!name.ends_with(".properties") && name != "jvm.config") continue;
      try {
        read_config_file(run, etc, inner + name, entries);
      } catch (const std::exception&) {
        unreadable += unreadable_run_file(text("{}{}{}", etc, inner, name));
        return;
      }
    }
  }
  mask_run_folder(entries, server);
  for (const auto& [file, key, value] : entries) {
    if (is_identity(key)) continue;
    const bool may_show = !file.starts_with("catalog/") || is_figure(value);
    facts[Topic::config][text("{}{}{}", prefix, file == "config.properties" ? "" : file + ' ', key)] = {
        value, may_show ? unless_secret(key, value) : std::string(hidden_value)};
  }
}

RunFacts facts_of_worker(const StoredRun& run, const RunWorker& worker, Findings& unreadable) {
  RunFacts facts;
  if (const Slot* slot = worker.placed) {
    set_fact(facts, Topic::placement, "CPUs", slot->cpus.str());
    set_fact(facts, Topic::placement, "NUMA nodes", slot->numa_nodes.str());
    set_fact(facts, Topic::placement, "memory", describe_bytes(static_cast<double>(slot->memory_bytes)));
    set_fact(facts, Topic::placement, "GPU", slot->gpu ? slot->gpu->pci : "none");
    set_fact(facts, Topic::placement, "rails", join(slot->rails, ","));
  }
  add_config(facts, run, text("worker-{}", worker.id), "", unreadable);
  const WorkerRecord* record = worker.record();
  if (record == nullptr) return facts;
  const NodeRecord& node = *worker.judged.node;
  set_fact(facts, Topic::image, "image", node.image.empty() ? "none" : node.image);
  set_fact(facts, Topic::versions, "kernel", node.kernel);
  set_fact(facts, Topic::versions, "program", record->program.empty() ? unknown_fact : record->program);
  set_fact(facts, Topic::versions, "UCX as loaded", describe_ucx_library(worker));
  if (record->ucx.heard) {
    set_fact(facts, Topic::transports, "transports", describe_transports(worker));
    set_fact(facts, Topic::transports, "large messages", describe_large_messages(worker));
  }
  for (const auto& [name, value] : record->ucx.variables) {
    if (!is_identity(name)) facts[Topic::ucx][name] = {value, unless_secret(name, value)};
  }
  return facts;
}

RunFacts facts_of_step(const StoredRun& run, Findings& unreadable) {
  RunFacts facts;
  add_config(facts, run, coordinator_folder_name, "coordinator's ", unreadable);
  if (!run.step) return facts;
  const auto of_nodes = [&](std::string NodeFacts::*fact) {
    std::set<std::string> values;
    for (const NodeFacts& node : run.step->nodes)
      values.insert((node.*fact).empty() ? unknown_fact : node.*fact);
    return join({values.begin(), values.end()}, ", ");
  };
  set_fact(facts, Topic::versions, "spank-presto", run.step->product_version);
  set_fact(facts, Topic::versions, "Slurm", run.step->slurm_version);
  set_fact(facts, Topic::versions, "UCX as checked", of_nodes(&NodeFacts::ucx_version));
  set_fact(facts, Topic::versions, "UCX library as checked", of_nodes(&NodeFacts::ucx_library));
  set_fact(facts, Topic::versions, "engine", run.step->engine == Engine::java ? "java" : "native");
  set_fact(facts, Topic::placement, "fabric", std::string(name_of(run.fabric())));
  set_fact(facts, Topic::placement, "workers", std::to_string(run.workers.size()));
  set_fact(facts, Topic::placement, "nodes", host_range(run.node_names()));
  set_fact(facts, Topic::placement, "instance type", of_nodes(&NodeFacts::instance_type));
  return facts;
}

class DifferenceCollector {
 public:
  // `worker` is nothing for the facts of the step.
  void compare(const RunFacts& first, const RunFacts& second, std::optional<int> worker) {
    for (std::size_t i = 0; i < topic_names.size(); ++i) {
      const auto topic = static_cast<Topic>(i);
      const int sides = static_cast<int>(first.count(topic) + second.count(topic));
      if (sides == 1 || (sides == 0 && worker && topic == Topic::transports)) with_gaps_.insert(topic);
    }
    for (const auto& [topic, ours] : first) {
      if (!second.contains(topic)) continue;
      compared_.insert(topic);
      std::map<std::string, std::pair<RunFact, RunFact>> pairs;
      const RunFact unset{"\n", "(not set)"};
      for (const auto& [name, fact] : ours) pairs[name] = {fact, unset};
      for (const auto& [name, fact] : second.at(topic))
        pairs.try_emplace(name, unset, unset).first->second.second = fact;
      for (const auto& [name, both] : pairs) {
        if (both.first.value == both.second.value) continue;
        std::vector<int>& workers = differing_[{topic, name, both.first.shown, both.second.shown}];
        if (worker) workers.push_back(*worker);
      }
    }
  }

  void fill(RunComparison& comparison, std::size_t paired_workers) const {
    for (const auto& [key, workers] : differing_) {
      const auto& [topic, name, first, second] = key;
      comparison.differences.push_back({topic_names.at(static_cast<std::size_t>(topic)), name, first, second,
                                        workers.size() == paired_workers ? std::vector<int>{} : workers});
    }
    for (std::size_t i = 0; i < topic_names.size(); ++i) {
      const auto topic = static_cast<Topic>(i);
      if (!compared_.contains(topic) || with_gaps_.contains(topic))
        comparison.not_compared.emplace_back(topic_names.at(i));
    }
  }

 private:
  std::map<std::tuple<Topic, std::string, std::string, std::string>, std::vector<int>> differing_;
  std::set<Topic> compared_;
  std::set<Topic> with_gaps_;
};

}  // namespace

RunComparison compare_runs(const StoredRun& first, const StoredRun& second) {
  RunComparison comparison;
  DifferenceCollector collector;
  const RunFacts of_first_step = facts_of_step(first, comparison.unreadable);
  collector.compare(of_first_step, facts_of_step(second, comparison.unreadable), std::nullopt);
  std::size_t paired = 0;
  for (const RunWorker& worker : first.workers) {
    const auto other = std::ranges::lower_bound(second.workers, worker.id, {}, &RunWorker::id);
    if (other == second.workers.end() || other->id != worker.id) continue;
    ++paired;
    const RunFacts ours = facts_of_worker(first, worker, comparison.unreadable);
    collector.compare(ours, facts_of_worker(second, *other, comparison.unreadable), worker.id);
  }
  collector.fill(comparison, paired);
  return comparison;
}

}  // namespace presto
