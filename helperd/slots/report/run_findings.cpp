#include "helperd/slots/report/run_findings.hpp"

#include <sys/wait.h>

#include <csignal>
#include <set>
#include <utility>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/record/ucx_log.hpp"
#include "common/record_files/record_files.hpp"
#include "helperd/slots/report/worker_facts.hpp"

namespace presto {
namespace {

constexpr std::uint64_t least_judged_memory_bytes = std::uint64_t{32} << 20U;
constexpr std::uint64_t least_judged_cpu_ms = 60000;

// One finding for each different answer of `what`, which completes "workers 1-3 ...". Empty: nothing to say.
template <typename What>
Findings tell_of_workers(const StoredRun& run, Code code, const std::string& fix, What what) {
  std::map<std::string, std::pair<std::vector<int>, std::vector<std::string>>> groups;
  for (const RunWorker& worker : run.workers) {
    const std::string words = worker.record() == nullptr ? "" : what(worker);
    if (words.empty()) continue;
    groups[words].first.push_back(worker.id);
    groups[words].second.push_back(worker.node);
  }
  Findings findings;
  for (auto& [words, group] : groups) {
    findings += make_finding(code, text("{} {}", name_workers(group.first), words), fix);
    findings.back().nodes = std::move(group.second);
  }
  return findings;
}

Findings find_copied_messages(const StoredRun& run) {
  const char* fix =
      run.fabric() == Fabric::efa
          ? "UCX's peer error handling costs EFA its RDMA: set ucxx.error_handling=false, or for CPU "
            "workers VELOX_UCX_ERROR_HANDLING=0. GPU memory also needs GPUDirect."
          : "See the UCX_RNDV_* settings. GPU memory also needs GPUDirect.";
  return tell_of_workers(run, Code::large_messages_copied, fix, [](const RunWorker& worker) {
    if (worker.judged.path != DataPath::fabric) return std::string();
    std::vector<std::string> parts;
    for (const auto& [memory, way] : large_messages_of(worker.record()->ucx)) {
      if (way == "copy") parts.push_back(text("from {} memory by copy, not by RDMA", memory));
      if (way == "staged") parts.push_back(text("from {} memory through a copy in host memory", memory));
    }
    return parts.empty() ? "" : "would send large messages " + join(parts, ", and ");
  });
}

Findings find_far_memory(const StoredRun& run) {
  const auto is_far = [](const RunWorker& worker) {
    return local_memory_share(worker).value_or(1) < least_local_share &&
           measured_memory_bytes(*worker.record()) >= least_judged_memory_bytes;
  };
  double lowest = 1;
  for (const RunWorker& worker : run.workers) {
    if (is_far(worker)) lowest = std::min(lowest, *local_memory_share(worker));
  }
  const std::string words =
      text("had as little as {} of the memory on the slot's NUMA nodes", describe_share(lowest));
  return tell_of_workers(
      run, Code::worker_memory_far,
      "Look for numactl in a wrapper, --presto-bind=off, or a worker that outgrows its slot.",
      [&](const RunWorker& worker) { return is_far(worker) ? words : ""; });
}

// Slurm stops the rest when one fails. So a worker that was stopped stands out only where none failed, and
// either most ended by themselves or it was killed, as the kernel does for a lack of memory. A cluster that
// had no fault until it was stopped has sent those signals itself.
Findings find_bad_endings(const StoredRun& run) {
  const auto status_of = [](const RunWorker& worker) {
    return worker.record() != nullptr ? worker.record()->wait_status : std::nullopt;
  };
  // A shell or a JVM tells of a signal by its exit code.
  const auto is_by = [](int status, int signal) {
    return status == W_EXITCODE(0, signal) || status == W_EXITCODE(128 + signal, 0);
  };
  const auto has_failed = [&](int status) {
    return status != 0 && !is_by(status, SIGTERM) && !is_by(status, SIGKILL);
  };
  std::size_t failed = 0;
  std::size_t stopped = 0;
  for (const RunWorker& worker : run.workers) {
    const int status = status_of(worker).value_or(0);
    if (status != 0) ++(has_failed(status) ? failed : stopped);
  }
  const bool needs_cause = failed == 0 && !(run.cluster_faults && run.cluster_faults->empty());
  const bool stops_stand_out = 2 * stopped <= run.workers.size();
  return tell_of_workers(
      run, Code::worker_ended_badly, "See the workers' output, and sacct for a lack of memory.",
      [&](const RunWorker& worker) {
        const int status = status_of(worker).value_or(0);
        const bool lacks_cause = status != 0 && needs_cause && (stops_stand_out || is_by(status, SIGKILL));
        return has_failed(status) || lacks_cause ? "ended with " + describe_ending(worker) : "";
      });
}

Findings find_different_libraries(const StoredRun& run) {
  WorkerGroups groups = group_workers(run, describe_ucx_library);
  // Without the log there is no version, and the path is that of the file and not of its link.
  std::erase_if(groups, [](const auto& group) { return group.first.find(" from ") == std::string::npos; });
  if (groups.size() < 2) return {};
  return {make_finding(Code::worker_libraries_differ,
                       text("{} loaded UCX {}, and {} loaded {}", name_workers(groups[1].second),
                            groups[1].first, counted(groups[0].second.size(), "worker"), groups[0].first),
                       "Give all workers the same installation or image.")};
}

Findings find_uneven_load(const StoredRun& run) {
  std::vector<std::uint64_t> times;
  for (const RunWorker& worker : run.workers) {
    if (worker.record() != nullptr && worker.record()->cpu_ms) times.push_back(*worker.record()->cpu_ms);
  }
  if (times.empty()) return {};
  std::ranges::sort(times);
  const std::uint64_t median = times[times.size() / 2];
  const std::string words = text("used over twice the median CPU time of {}", describe_duration(median));
  return tell_of_workers(run, Code::worker_load_uneven, "", [&](const RunWorker& worker) {
    const std::uint64_t used = worker.record()->cpu_ms.value_or(0);
    return used >= least_judged_cpu_ms && used / 2 > median ? words : "";
  });
}

Findings find_ucx_warnings(const StoredRun& run) {
  std::string words;
  return tell_of_workers(run, Code::ucx_warned, "", [&](const RunWorker& worker) {
    const std::vector<std::string>& warnings = worker.record()->ucx.warnings;
    if (words.empty() && !warnings.empty()) words = "got warnings from UCX, such as: " + warnings[0];
    return warnings.empty() ? "" : words;
  });
}

Findings find_unknown_transports(const StoredRun& run) {
  if (run.refused) return {};
  if (!run.recorded) {
    return {make_finding(Code::transports_unknown,
                         "the step was not recorded, so what its workers did is unknown",
                         "Give srun --presto-record.")};
  }
  return tell_of_workers(run, Code::transports_unknown, "", [&](const RunWorker& worker) -> std::string {
    const WorkerRecord& record = *worker.record();
    if (!may_hide_fall_back(run, worker)) return {};
    if (!record.not_heard_because.empty())
      return "did not tell of transports, as " + record.not_heard_because;
    return record.ucx.library.empty()
               ? "did not start UCX, or ran it with other UCX_LOG_* settings"
               : "loaded UCX, which logged nothing to the record; a wrapper may set UCX_LOG_*";
  });
}

// Files are read or written, which is one way, and an exchange goes both ways on more than one node.
bool exchanged_beside_rails(const StoredRun& run, const NodeRecord& node) {
  double over_rails = 0;
  double sent = 0;
  double received = 0;
  for (const DeviceTraffic& device : node.traffic.devices) {
    // Other RoCE cards may count their RDMA traffic for their network interface too.
    const bool counts_twice = node.fabric == Fabric::roce && !device.device.starts_with("mlx5");
    if (device.is_rail && (device.unit != "bytes" || counts_twice)) return false;
    (device.is_rail ? over_rails : sent) += static_cast<double>(device.total_sent());
    if (!device.is_rail) received += static_cast<double>(device.total_received());
  }
  if (over_rails == 0 && sent == 0) return false;
  // What a worker may say beside its data, in each millisecond. Presto's tells its coordinator of every task.
  const double chatter = run.step && !run.step->coordinator.empty() ? 512 : 32;
  const double least_judged =
      (1U << 20U) + chatter * static_cast<double>(node.traffic.milliseconds.back() * node.workers.size());
  constexpr double bytes_per_byte_acknowledging = 20;
  return std::min(sent, received) >
         std::max({least_judged, over_rails / 4, std::max(sent, received) / bytes_per_byte_acknowledging});
}

// UCX's log cannot show an exchange that goes around UCX, as Presto's does over HTTP.
Findings find_traffic_off_fabric(const StoredRun& run) {
  const auto fell_back = [](const RunWorker& worker) { return worker.judged.path == DataPath::fell_back; };
  if (!is_rdma(run.fabric()) || run.is_java() || std::ranges::any_of(run.workers, fell_back)) return {};
  Finding finding =
      make_finding(Code::traffic_off_fabric,
                   text("over a fifth of the data went in and out over TCP, not {}", title_of(run.fabric())),
                   "If that was the exchange, turn the UCX exchange on for every worker and query. The "
                   "counters also cover "
                   "other jobs, and tables that are read and written at once.");
  for (const NodeRecord& node : run.records) {
    if (exchanged_beside_rails(run, node)) finding.nodes.push_back(node.node);
  }
  return finding.nodes.size() < 2 ? Findings{} : Findings{finding};
}

Findings tell_of_record_files(const StoredRun& run, const std::set<std::string>& nodes, const char* fault) {
  if (nodes.empty()) return {};
  Finding finding = make_finding(
      Code::record_incomplete,
      text("{}/{}/{}.json {}{}", run.folder, record_folder_name, *nodes.begin(), fault,
           nodes.size() == 1 ? "" : text(", like the record of {}", counted(nodes.size() - 1, "other node"))),
      "See whether the node was lost or the disk was full, and whether all nodes share the run folder.");
  finding.nodes.assign(nodes.begin(), nodes.end());
  return {finding};
}

Findings find_gaps_in_record(const StoredRun& run) {
  if (!run.recorded) return {};
  std::set<std::string> absent;
  std::set<std::string> cut_short;
  for (const RunWorker& worker : run.workers) {
    if (worker.judged.node == nullptr && !run.record_files.contains(worker.node)) absent.insert(worker.node);
  }
  for (const NodeRecord& node : run.records) {
    if (!is_whole(node)) cut_short.insert(node.node);
  }
  Findings findings = tell_of_record_files(run, absent, "is absent");
  return findings += tell_of_record_files(run, cut_short, "stops before the workers' end");
}

Findings find_underused_rails(const StoredRun& run) {
  std::vector<RailLoad> loads = rail_loads(run);
  std::erase_if(loads, [](const RailLoad& load) { return !load.is_underused; });
  if (loads.empty()) return {};
  const std::string others = loads.size() == 1 ? "" : text("; {} more carried under 60%", loads.size() - 1);
  Finding finding = make_finding(
      Code::rail_underused,
      text("rail {} carried {} of what the median rail did{}", loads[0].rail->device,
           describe_share(loads[0].of_median), others),
      "Look at the rail's workers on the page of --html, and prove the node with presto-slots fabric.");
  finding.nodes = {loads[0].node->node};
  return {finding};
}

Findings find_failed_queries(const StoredRun& run) {
  if (!run.kept) return {};
  const auto is_clusters_fault = [](const QueryRecord& query) {
    return query.state == "FAILED" && query.error_type != "USER_ERROR";
  };
  const std::vector<QueryRecord>& queries = run.kept->queries;
  const auto first = std::ranges::find_if(queries, is_clusters_fault);
  if (first == queries.end()) return {};
  return {make_finding(
      Code::query_failed,
      text("{} of {} queries failed, first {} with {}", std::ranges::count_if(queries, is_clusters_fault),
           queries.size(), name_of_query(run, *first), first->error),
      text("Look for {} in coordinator.log.", first->id))};
}

Findings find_gaps_in_queries(const StoredRun& run) {
  if (run.has_private_queries)
    return {make_finding(Code::queries_incomplete, "only the run's owner can read its queries")};
  if (!run.kept || run.kept->closing_fault == "") return {};
  if (!run.kept->closing_fault && std::ranges::any_of(run.records, is_running)) return {};
  return {make_finding(Code::queries_incomplete,
                       "the last queries may be missing: " +
                           run.kept->closing_fault.value_or("the cluster was not stopped by down"))};
}

// All that might explain it.
std::string describe_straggler(const StoredRun& run, const RunWorker& worker) {
  std::vector<std::string> facts{text("slot {}", worker.slot)};
  if (const Slot* slot = worker.placed) {
    facts.push_back("CPUs " + slot->cpus.str());
    if (slot->gpu) facts.push_back("GPU " + slot->gpu->pci);
  }
  if (const auto busy = gpu_busy_share(worker)) facts.back() += text(" ({} busy)", describe_share(*busy));
  if (const auto local = local_memory_share(worker))
    facts.push_back(describe_share(*local) + " local memory");
  if (transports_of(worker)) facts.push_back("transport " + describe_transports(worker));
  for (const RailLoad& load : rail_loads(run)) {
    if (load.node == worker.judged.node &&
        std::ranges::count(worker.record()->intent.rails, load.rail->device) > 0)
      facts.push_back(text("rail {} at {} of the median", load.rail->device, describe_share(load.of_median)));
  }
  if (const auto& proof = run.proof) {
    const auto is_its = [&](LegEnd end) {
      return proof->nodes[end.node] == worker.node && std::cmp_equal(end.slot, worker.slot);
    };
    const auto bad = std::count_if(
        proof->legs.begin(), proof->legs.begin() + static_cast<std::ptrdiff_t>(proof->failed + proof->slow),
        [&](const ProvenLeg& leg) { return is_its(leg.from) || is_its(leg.to); });
    if (bad > 0)
      facts.push_back(text("{} slow or failed in the proof", counted(static_cast<std::size_t>(bad), "leg")));
  }
  return join(facts, ", ");
}

Findings find_straggler(const StoredRun& run, const QueryTally& tally) {
  const RunWorker* worker = run.find_worker(tally.straggler(run.workers.size()).value_or(-1));
  if (worker == nullptr) return {};
  Finding finding = make_finding(
      Code::worker_slowest,
      text("worker {} was the slowest in {} of {} queries; it has {}", worker->id, tally.of(worker->id),
           tally.judged, describe_straggler(run, *worker)),
      "Run again without this node. If another worker then takes its place, the data is skewed.");
  finding.nodes = {worker->node};
  return {finding};
}

}  // namespace

Findings without_notes(Findings findings) {
  std::erase_if(findings, [](const Finding& finding) { return finding.severity == Severity::note; });
  return findings;
}

Findings find_in_run(const StoredRun& run, const QueryTally& tally) {
  Findings findings = run.unreadable;
  for (const NodeRecord& node : run.records) findings += find_lost_rails(node);
  findings += run.cluster_faults.value_or(Findings{});
  findings += find_bad_endings(run);
  findings += find_failed_queries(run);
  findings += find_straggler(run, tally);
  for (const auto find :
       {find_traffic_off_fabric, find_underused_rails, find_copied_messages, find_far_memory,
        find_different_libraries, find_gaps_in_record, find_gaps_in_queries, find_unknown_transports,
        find_uneven_load, find_ucx_warnings}) {
    findings += find(run);
  }
  findings += run.idle_rails;
  if (run.step) findings += run.step->findings;
  std::vector<JudgedWorker> judged;
  for (const RunWorker& worker : run.workers) {
    if (worker.record() != nullptr) judged.push_back(worker.judged);
  }
  // The screen has room for a few, and a note must not take a warning's.
  std::ranges::stable_sort(findings, {}, [](const Finding& one) { return one.severity == Severity::note; });
  Findings all = find_fall_backs(judged);
  return all += merge_findings(std::move(findings));
}

}  // namespace presto
