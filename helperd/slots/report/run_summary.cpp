#include "helperd/slots/report/run_summary.hpp"

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "helperd/slots/report/run_findings.hpp"
#include "helperd/slots/report/worker_facts.hpp"

namespace presto {
namespace {

struct Verdict {
  std::string name;
  std::string headline;
  std::optional<Code> told;  // the finding that the headline sums up
};

// A card that was never cabled is passed over too, on a site that has always run on TCP.
bool passes_over_known_fabric(const Finding& finding) {
  const auto says = [&](const char* words) { return finding.message.find(words) != std::string::npos; };
  return finding.code == Code::fabric_unusable &&
         ((says("EFA is passed over") && says("; down: ")) || says(" by the site"));
}

std::optional<Verdict> fault_in(const StoredRun& run, const Findings& findings) {
  if (run.refused) return Verdict{"refused", "REFUSED: no worker started"};
  const auto fell_back = std::ranges::count(run.workers, DataPath::fell_back,
                                            [](const RunWorker& worker) { return worker.judged.path; });
  if (fell_back > 0) {
    return Verdict{"fell-back",
                   text("FELL BACK: {} of {} sent over TCP, not {}", fell_back,
                        counted(run.workers.size(), "worker"), title_of(run.fabric())),
                   Code::worker_fell_back};
  }
  if (run.fabric() == Fabric::tcp && !run.is_java() &&
      std::ranges::any_of(findings, passes_over_known_fabric))
    return Verdict{"fell-back", "FELL BACK: the step ran on TCP, as its nodes' fabric was down",
                   Code::fabric_unusable};
  if (const auto lost = std::ranges::find(findings, Code::rail_lost, &Finding::code); lost != findings.end())
    return Verdict{"failed", text("FAILED: on {}, {}", lost->nodes.at(0), lost->message)};
  const auto bad_end = std::ranges::find(findings, Code::worker_ended_badly, &Finding::code);
  if (bad_end != findings.end()) return Verdict{"failed", "FAILED: " + bad_end->message, bad_end->code};
  if (run.cluster_faults && !run.cluster_faults->empty()) {
    const Finding& first = run.cluster_faults->front();
    return Verdict{"failed", "FAILED: " + first.message, first.code};
  }
  const auto query = std::ranges::find(findings, Code::query_failed, &Finding::code);
  if (query == findings.end()) return std::nullopt;
  return Verdict{"failed", "FAILED: " + query->message.substr(0, query->message.find(',')), query->code};
}

std::optional<Verdict> doubt_about(const StoredRun& run, const Findings& findings) {
  const auto unknown = [](const std::string& why, Code told) {
    return Verdict{"unknown", "UNKNOWN: " + why, told};
  };
  const auto has = [&](Code code) { return std::ranges::count(findings, code, &Finding::code) > 0; };
  if (!run.recorded) return unknown("the step was not recorded", Code::transports_unknown);
  if (run.records.empty()) return unknown("no worker's record can be read", Code::record_incomplete);
  const auto whole = std::ranges::count_if(run.records, is_whole);
  const auto nodes =
      std::max<std::size_t>(run.node_names().size(), static_cast<unsigned>(run.records[0].node_count));
  if (whole < static_cast<std::int64_t>(nodes) || has(Code::record_incomplete)) {
    return unknown(
        text("the record is missing or cut short on {} of {}",
             std::max<std::int64_t>(static_cast<std::int64_t>(nodes) - whole, 1), counted(nodes, "node")),
        Code::record_incomplete);
  }
  const auto unseen = std::ranges::count_if(
      run.workers, [&](const RunWorker& worker) { return may_hide_fall_back(run, worker); });
  if (unseen > 0) {
    return unknown(
        text("the transports of {} of {} are not known", unseen, counted(run.workers.size(), "worker")),
        Code::transports_unknown);
  }
  if (has(Code::traffic_off_fabric))
    return unknown(text("much of the data went over TCP, not {}", title_of(run.fabric())),
                   Code::traffic_off_fabric);
  if (run.has_private_cluster)
    return unknown("only the cluster's owner can read whether it lost a server", Code::queries_incomplete);
  if (!run.unreadable.empty()) return unknown("a file of the run cannot be read", Code::run_file_unreadable);
  return std::nullopt;
}

Verdict verdict_on(const StoredRun& run, const Findings& findings) {
  if (auto fault = fault_in(run, findings)) return *fault;
  if (auto doubt = doubt_about(run, findings)) return *doubt;
  const auto count = [&](DataPath path) {
    return std::ranges::count(run.workers, path, [](const RunWorker& worker) { return worker.judged.path; });
  };
  if (run.is_java()) return {"no-exchange", "NO UCX: Java workers exchange over HTTP"};
  if (count(DataPath::unknown) == std::ssize(run.workers)) {
    return {"no-exchange",
            run.fabric() == Fabric::off ? "NO UCX: the step asked for none" : "NO UCX: no worker started it"};
  }
  if (count(DataPath::fabric) == 0) return {"no-exchange", "NO EXCHANGE: no worker used UCX to another"};
  return {"on-fabric", text("OK: {} of {} exchanged over {}{}", count(DataPath::fabric),
                            counted(run.workers.size(), "worker"),
                            run.fabric() == Fabric::off ? "their own UCX settings" : title_of(run.fabric()),
                            is_rdma(run.fabric()) ? ", and none fell back" : "")};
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
  parts.emplace_back(run.is_java() ? "Java" : title_of(run.fabric()));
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
    parts.push_back(text("{} over {}", describe_amount(amount, kind.second),
                         kind.first ? "rails" : "network interfaces"));
  }
  return parts.empty() ? unknown_fact : join(parts, ", ");
}

void add_proof_figures(RunSummary& summary, const ProofSummary& proof) {
  std::string words =
      text("{} of {} passed", proof.legs.size() - proof.failed, counted(proof.legs.size(), "leg"));
  if (proof.lowest_gbps) words += text(", at {:.1f} to {:.1f} Gb/s", *proof.lowest_gbps, *proof.highest_gbps);
  summary.figures.emplace_back("Proof", words);
  const auto add = [&](const char* name, std::size_t first, std::size_t count) {
    if (count == 0) return;
    const ProvenLeg& worst = proof.legs[first];
    const std::string ends = text("from {} to {}", proof.name_end(worst.from), proof.name_end(worst.to));
    summary.figures.emplace_back(
        name, count == 1 ? "1, " + ends : text("{}, {}", count, proof.name_shared_ends(first, count)));
    if (count > 1) summary.figures.emplace_back("", (worst.ok ? "the slowest " : "the first ") + ends);
  };
  add("Failed legs", 0, proof.failed);
  add("Slow legs", proof.failed, proof.slow);
}

std::string describe_queries(const std::vector<QueryRecord>& queries) {
  std::map<std::string, std::size_t> by_state;
  for (const QueryRecord& query : queries) ++by_state[query.state];
  std::vector<std::string> parts;
  for (const auto& [state, count] : by_state) parts.push_back(text("{} {}", count, state));
  return parts.empty() ? "none" : join(parts, ", ");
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
          {"Local memory", describe_spread(run, local_memory_share, describe_share)},
          {"GPU use", describe_spread(run, gpu_busy_share, describe_share)},
          {"GPU memory", describe_spread(run, gpu_peak_memory_bytes, describe_bytes)}};
}

}  // namespace

RunSummary summarize_run(const StoredRun& run) {
  RunSummary summary{.state = state_of(run), .repeats = find_repeats(run)};
  std::vector<const QueryRecord*> queries;
  for (const Repeats& repeats : summary.repeats)
    queries.insert(queries.end(), repeats.queries.begin(), repeats.queries.end());
  summary.tally = tally_workers(queries);
  summary.findings = find_in_run(run, summary.tally);
  const Verdict verdict = verdict_on(run, summary.findings);
  summary.verdict = verdict.name;
  summary.headline = verdict.headline;
  if (summary.state == "running" && summary.verdict != "failed") summary.headline += " so far";
  const auto others = std::ranges::count_if(summary.findings, [&](const Finding& finding) {
    return finding.severity != Severity::note && finding.code != verdict.told;
  });
  if (others > 0 && !run.refused)
    summary.headline += "; see " + counted(static_cast<std::size_t>(others), "other finding");
  summary.identity = identity_of(run, summary.state);
  if (!run.records.empty()) summary.figures = worker_figures(run);
  if (!run.refused) summary.figures.emplace_back("Nodes sent", describe_traffic(run));
  std::erase_if(summary.figures, [](const auto& figure) { return figure.second == unknown_fact; });
  if (run.proof) add_proof_figures(summary, *run.proof);
  if (run.kept) summary.figures.emplace_back("Queries", describe_queries(run.kept->queries));
  return summary;
}

}  // namespace presto
