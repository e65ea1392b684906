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
enum class Topic { transports, versions, image, ucx, config, session, placement };
constexpr std::array<const char*, 7> topic_names{"transports", "versions", "image",    "ucx",
                                                 "config",     "session",  "placement"};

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
  if (run.kept) {
    std::map<std::string, std::set<std::string>> values;
    for (const QueryRecord& query : run.kept->queries) {
      for (const auto& [name, value] : query.session) values[name].insert(value);
    }
    facts.try_emplace(Topic::session);
    for (const auto& [name, all] : values)
      set_fact(facts, Topic::session, name, join({all.begin(), all.end()}, ", "));
  }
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
  // `worker` is nothing for the facts of the steps.
  void compare(const std::vector<RunFacts>& runs, std::optional<int> worker) {
    for (std::size_t i = 0; i < topic_names.size(); ++i) {
      const auto topic = static_cast<Topic>(i);
      const auto telling =
          std::ranges::count_if(runs, [&](const RunFacts& facts) { return facts.contains(topic); });
      if (telling > 0 && telling < std::ssize(runs)) with_gaps_.insert(topic);
      if (telling > 1) compare_topic(runs, topic, worker);
    }
  }

  void fill(RunComparison& comparison, std::size_t paired_workers) const {
    for (const auto& [key, workers] : differing_) {
      const auto& [topic, name, values] = key;
      comparison.differences.push_back({topic_names.at(static_cast<std::size_t>(topic)), name, values,
                                        workers.size() == paired_workers ? std::vector<int>{} : workers});
    }
    for (const Topic topic : with_gaps_)
      comparison.not_compared.emplace_back(topic_names.at(static_cast<std::size_t>(topic)));
  }

  void note_gaps(std::initializer_list<Topic> topics) { with_gaps_.insert(topics); }

 private:
  void compare_topic(const std::vector<RunFacts>& runs, Topic topic, std::optional<int> worker) {
    std::set<std::string> names;
    for (const RunFacts& facts : runs) {
      if (!facts.contains(topic)) continue;
      for (const auto& [name, fact] : facts.at(topic)) names.insert(name);
    }
    for (const std::string& name : names) {
      std::set<std::string> values;
      std::vector<std::string> shown(runs.size(), unknown_fact);
      for (std::size_t run = 0; run < runs.size(); ++run) {
        const auto told = runs[run].find(topic);
        if (told == runs[run].end()) continue;
        const RunFact fact = told->second.contains(name) ? told->second.at(name) : RunFact{"\n", "(not set)"};
        values.insert(fact.value);
        shown[run] = fact.shown;
      }
      if (values.size() < 2) continue;
      std::vector<int>& workers = differing_[{topic, name, shown}];
      if (worker) workers.push_back(*worker);
    }
  }

  std::map<std::tuple<Topic, std::string, std::vector<std::string>>, std::vector<int>> differing_;
  std::set<Topic> with_gaps_;
};

std::vector<std::string> names_of_runs(const std::vector<const StoredRun*>& runs) {
  std::vector<std::string> names;
  for (const StoredRun* run : runs)
    names.push_back(run->folder.substr(0, run->folder.find_last_not_of('/') + 1));
  std::string shared = names[0];
  for (const std::string& name : names) shared.erase(std::ranges::mismatch(shared, name).in1, shared.end());
  for (std::string& name : names) name.erase(0, shared.rfind('/') + 1);
  return names;
}

std::string name_fastest_run(const RunComparison& comparison) {
  std::vector<std::pair<Timing, std::string>> ranked;
  for (std::size_t run = 0; run < comparison.names.size(); ++run) {
    if (const Timing& sum = comparison.queries.total.timings[run]; sum.count > 0)
      ranked.emplace_back(sum, comparison.names[run]);
  }
  if (ranked.size() < 2) return "NOT TIMED: no query finished in all runs";
  std::ranges::stable_sort(ranked, {}, [](const auto& entry) { return entry.first.median; });
  const std::string_view change = judge_change(ranked[1].first, ranked[0].first);
  const auto failed = std::ranges::count_if(comparison.queries.queries, [](const ComparedQuery& row) {
    return std::ranges::any_of(row.failed, [](std::size_t times_failed) { return times_failed > 0; });
  });
  std::string times =
      text("{} took {}, and {} took {}", ranked[0].second, describe_seconds(ranked[0].first.median),
           ranked[1].second, describe_seconds(ranked[1].first.median));
  if (failed > 0) times += text(" ({} of the queries failed in some run)", failed);
  if (change == "faster") return text("FASTEST: {}, which is beyond the spread", times);
  return text("TOO CLOSE TO TELL: {}, {}", times,
              change == "within spread" ? "which is within the spread" : "with under 3 repeats");
}

}  // namespace

RunComparison compare_runs(const std::vector<const StoredRun*>& runs) {
  RunComparison comparison{.names = names_of_runs(runs), .queries = compare_queries(runs)};
  comparison.headline = name_fastest_run(comparison);
  DifferenceCollector collector;
  std::vector<RunFacts> facts;
  for (const StoredRun* run : runs) {
    facts.push_back(facts_of_step(*run, comparison.unreadable));
    if (!run->recorded) collector.note_gaps({Topic::image, Topic::ucx});
  }
  collector.compare(facts, std::nullopt);
  bool has_config = facts[0].contains(Topic::config);
  std::size_t paired = 0;
  for (const RunWorker& worker : runs[0]->workers) {
    if (std::ranges::any_of(runs,
                            [&](const StoredRun* run) { return run->find_worker(worker.id) == nullptr; }))
      continue;
    ++paired;
    facts.clear();
    for (const StoredRun* run : runs) {
      const RunWorker& its = *run->find_worker(worker.id);
      facts.push_back(facts_of_worker(*run, its, comparison.unreadable));
      if (may_hide_fall_back(*run, its)) collector.note_gaps({Topic::transports});
    }
    collector.compare(facts, worker.id);
    has_config |= facts[0].contains(Topic::config);
  }
  if (!has_config) collector.note_gaps({Topic::config});
  collector.fill(comparison, paired);
  return comparison;
}

std::string describe_compared(const ComparedQuery& query, std::size_t run) {
  const Timing& timing = query.timings[run];
  const std::string failed = query.failed[run] == 0 ? "" : text("{} failed", query.failed[run]);
  if (timing.count == 0) return failed.empty() ? "-" : failed;
  std::string words = describe_seconds(timing.median);
  if (timing.count > 1) words += text(" ({})", describe_seconds(timing.spread));
  const std::string_view change = judge_change(query.timings[0], timing);
  if (run > 0 && !change.empty() && query.timings[0].median > 0) {
    words += text(" {:+.0f}%", 100 * (timing.median / query.timings[0].median - 1));
    if (change == "faster" || change == "slower") words += text(", {}", change);
  }
  return failed.empty() ? words : text("{}, {}", words, failed);
}

}  // namespace presto
