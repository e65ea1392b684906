#include "helperd/slots/report/run_summary.hpp"

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "helperd/slots/report/run_findings.hpp"
#include "helperd/slots/report/worker_facts.hpp"

namespace presto {
namespace {

std::pair<std::string, std::string> verdict_on(const StoredRun& run) {
  if (run.refused) return {"refused", "REFUSED: no worker started"};
  const auto count = [&](DataPath path) {
    return static_cast<std::size_t>(
        std::ranges::count(run.workers, path, [](const RunWorker& worker) { return worker.judged.path; }));
  };
  const std::string all = counted(run.workers.size(), "worker");
  const std::string fabric(run.fabric() == Fabric::off ? "their own UCX settings" : title_of(run.fabric()));
  if (count(DataPath::fell_back) > 0) {
    return {"fell-back",
            text("FELL BACK: {} of {} sent over TCP, not {}", count(DataPath::fell_back), all, fabric)};
  }
  if (run.step && run.step->engine == Engine::java)
    return {"no-exchange", "NO UCX: Java workers exchange over HTTP"};
  if (!run.recorded) return {"unknown", "UNKNOWN: the step was not recorded"};
  if (run.records.empty()) return {"unknown", "UNKNOWN: no worker's record can be read"};
  if (count(DataPath::unknown) > 0) {
    return {"unknown",
            text("UNKNOWN: the transports of {} of {} are not known", count(DataPath::unknown), all)};
  }
  const auto whole = std::ranges::count_if(
      run.records, [](const NodeRecord& node) { return node.ended || is_running(node); });
  if (const std::int64_t nodes = run.records.at(0).node_count; whole < nodes) {
    return {"unknown", text("UNKNOWN: the record is missing or cut short on {} of {}", nodes - whole,
                            counted(static_cast<std::size_t>(nodes), "node"))};
  }
  if (count(DataPath::fabric) == 0)
    return {"no-exchange", "NO EXCHANGE: no worker sent data to another node"};
  if (!is_rdma(run.fabric())) {
    return {"on-fabric", text("OK: {} of {} exchanged over {}", count(DataPath::fabric), all, fabric)};
  }
  return {"on-fabric",
          text("OK: {} of {} exchanged over {}, and none fell back", count(DataPath::fabric), all, fabric)};
}

std::string state_of(const StoredRun& run) {
  if (std::ranges::any_of(run.records, is_running)) return "running";
  const auto is_over = [](const NodeRecord& node) { return node.ended || node.has_end_mark; };
  const bool has_ended = run.refused || !run.counters.empty() || std::ranges::any_of(run.records, is_over);
  return has_ended ? "ended" : unknown_fact;
}

std::string identity_of(const StoredRun& run, const std::string& state) {
  std::vector<std::string> parts;
  if (run.step && run.step->job_id != 0)
    parts.push_back(text("step {}.{}", run.step->job_id, run.step->step_id));
  parts.push_back(
      text("{} on {}", counted(run.workers.size(), "worker"), counted(run.node_names().size(), "node")));
  parts.emplace_back(title_of(run.fabric()));
  if (run.step) parts.push_back("started " + run.step->started);
  std::uint64_t longest = 0;
  for (const RunWorker& worker : run.workers) {
    if (worker.record() != nullptr) longest = std::max(longest, worker.record()->run_ms.value_or(0));
  }
  if (longest > 0)
    parts.push_back((state == "running" ? "running for " : "ran ") + describe_duration(longest));
  return join(parts, ", ");
}

// "srd (15 workers); tcp (worker 1)"
std::string describe_groups(const WorkerGroups& groups) {
  constexpr std::size_t max_named_groups = 3;
  constexpr std::size_t max_named_workers = 4;
  if (groups.size() == 1) return groups[0].first;
  std::vector<std::string> parts;
  for (const auto& [words, ids] : groups) {
    if (parts.size() == max_named_groups)
      return text("{}; {} more", join(parts, "; "), groups.size() - parts.size());
    parts.push_back(
        text("{} ({})", words,
             ids.size() <= max_named_workers ? name_workers(ids) : counted(ids.size(), "worker")));
  }
  return join(parts, "; ");
}

// "median 3.0 s, from 2.0 s (worker 3) to 9.0 s (worker 1)"
template <typename ValueOf, typename Describe>
std::string describe_spread(const StoredRun& run, ValueOf value_of_worker, Describe describe) {
  std::vector<std::pair<double, int>> values;
  for (const RunWorker& worker : run.workers) {
    if (worker.record() == nullptr) continue;
    if (const auto value = value_of_worker(worker))
      values.emplace_back(static_cast<double>(*value), worker.id);
  }
  if (values.empty()) return unknown_fact;
  std::ranges::sort(values);
  const std::size_t missing = run.workers.size() - values.size();
  const std::string gap = missing == 0 ? "" : text("; unknown for {}", missing);
  const std::string lowest = describe(values.front().first);
  const std::string highest = describe(values.back().first);
  if (lowest == highest) return lowest + gap;
  return text("median {}, from {} (worker {}) to {} (worker {}){}", describe(values[values.size() / 2].first),
              lowest, values.front().second, highest, values.back().second, gap);
}

std::string describe_traffic(const StoredRun& run) {
  std::map<std::pair<bool, std::string>, double, std::greater<>> sent;  // by is_rail and unit
  for (const NodeRecord& node : run.records) {
    for (const DeviceTraffic& device : node.traffic.devices) {
      if (!device.unit.empty())
        sent[{device.is_rail, device.unit}] += static_cast<double>(device.total_sent());
    }
  }
  for (const RailUsage& usage : run.counters) {
    for (const bool is_rail : {true, false}) {
      for (const auto& [name, moved] : is_rail ? usage.rails : usage.interfaces) {
        const auto amount = moved.sent_bytes ? moved.sent_bytes : moved.sent_packets;
        if (amount) sent[{is_rail, moved.sent_bytes ? "bytes" : "packets"}] += static_cast<double>(*amount);
      }
    }
  }
  std::vector<std::string> parts;
  for (const auto& [kind, amount] : sent) {
    parts.push_back(text("{} over {}",
                         kind.second == "bytes" ? describe_bytes(amount) : text("{:.0f} packets", amount),
                         kind.first ? "rails" : "network interfaces"));
  }
  return parts.empty() ? unknown_fact : join(parts, ", ");
}

std::string describe_proof(const std::optional<ProofSummary>& proof) {
  if (!proof) return "none in the run folder";
  const LegTally& all = proof->all;
  std::string words = text("{} of {} passed", all.legs - all.failed, counted(all.legs, "leg"));
  if (all.lowest_gbps) words += text(", at {:.1f} to {:.1f} Gb/s", *all.lowest_gbps, *all.highest_gbps);
  for (const auto& [place, cell] : proof->by_node.cells) {
    if (!cell.lowest_gbps || cell.lowest_gbps != all.lowest_gbps || 2 * *all.lowest_gbps >= *all.highest_gbps)
      continue;
    const std::vector<std::string>& nodes = proof->by_node.labels;
    return text("{}; slowest from {} to {}", words, nodes.at(place.first), nodes.at(place.second));
  }
  return words;
}

std::vector<std::pair<std::string, std::string>> worker_figures(const StoredRun& run) {
  const auto cpu = [](const RunWorker& worker) { return worker.record()->cpu_ms; };
  const auto peak = [](const RunWorker& worker) { return worker.record()->peak_memory_bytes; };
  const auto as_time = [](double time) {
    return describe_duration(static_cast<std::uint64_t>(std::min(time, 1e18)));
  };
  return {{"Transports", describe_groups(group_workers(run, describe_transports))},
          {"Large messages", describe_groups(group_workers(run, describe_large_messages))},
          {"UCX", describe_groups(group_workers(run, describe_ucx_library))},
          {"Ended with", describe_groups(group_workers(run, describe_ending))},
          {"CPU time", describe_spread(run, cpu, as_time)},
          {"Peak memory", describe_spread(run, peak, describe_bytes)},
          {"Local memory", describe_spread(run, local_memory_share, describe_share)}};
}

}  // namespace

RunSummary summarize_run(const StoredRun& run) {
  RunSummary summary{.state = state_of(run), .findings = find_in_run(run)};
  std::tie(summary.verdict, summary.headline) = verdict_on(run);
  if (summary.state == "running") summary.headline += " so far";
  const auto others = std::ranges::count_if(summary.findings, [](const Finding& finding) {
    return finding.severity != Severity::note && finding.code != Code::worker_fell_back;
  });
  if (others > 0 && !run.refused)
    summary.headline += "; see " + counted(static_cast<std::size_t>(others), "other finding");
  summary.identity = identity_of(run, summary.state);
  if (!run.records.empty()) summary.figures = worker_figures(run);
  if (!run.refused) summary.figures.emplace_back("Nodes sent", describe_traffic(run));
  summary.figures.emplace_back("Proof", describe_proof(run.proof));
  return summary;
}

}  // namespace presto
