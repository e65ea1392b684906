#include "helperd/agent/record/node_sampler.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <bit>

#include "common/base/strings.hpp"
#include "common/record/fall_backs.hpp"
#include "common/system/counter_files.hpp"

namespace presto {
namespace {

constexpr std::size_t max_tcp_peers = 64;
constexpr std::size_t max_recorded_path_bytes = 300;

RailCounters read_device_counters(const std::string& device, bool is_rail) {
  return is_rail ? read_rail_traffic(device) : read_interface_counters(device);
}

std::string recorded_program_of(pid_t process) {
  return printable(program_of_process(process), max_recorded_path_bytes);
}

// They differ from run to run, and are not the user's.
void forget_our_variables(Environment& variables) {
  std::erase_if(variables, [](const auto& variable) {
    const auto& [name, value] = variable;
    return (name == "UCX_LOG_FILE" && value.starts_with(our_log_files)) ||
           (name == "UCX_LOG_LEVEL" && value == our_log_level) ||
           (name == "UCX_PROTO_INFO" && value == our_proto_info);
  });
}

bool needs_tcp_peers(const WorkerRecord& worker, Fabric fabric) {
  return is_rdma(fabric) && (has_tcp_alone(worker.ucx) || is_unheard_and_off_fabric(worker, fabric));
}

// Listeners have lower ports than the connections that UCX opens for data, and only listeners name a worker.
void keep_tcp_peers(std::vector<std::string>& kept, const std::vector<std::string>& more) {
  const auto by_port = [](const std::string& name) {
    return std::pair(parse_integer(std::string_view(name).substr(name.rfind(':') + 1)),
                     std::string_view(name));
  };
  kept.insert(kept.end(), more.begin(), more.end());
  std::ranges::sort(kept, {}, by_port);
  kept.erase(std::unique(kept.begin(), kept.end()), kept.end());
  kept.resize(std::min(kept.size(), max_tcp_peers));
}

}  // namespace

void enter_exit(WorkerRecord& worker, const WorkerExit& exit) {
  worker.run_ms = exit.run_ms;
  worker.wait_status = exit.wait_status;
  if (exit.peak_bytes > worker.peak_memory_bytes.value_or(0)) worker.peak_memory_bytes = exit.peak_bytes;
  if (exit.cpu_ms > worker.cpu_ms.value_or(0)) worker.cpu_ms = exit.cpu_ms;
  // What was measured of a wrapper, or of a server that was still starting, says nothing of the worker.
  if (worker.resident_bytes_when_measured * 4 < worker.peak_memory_bytes.value_or(0))
    worker.memory_by_numa_node.clear();
  // A connection over TCP stays a fact, but the lost lines may have told of the only one.
  if (exit.has_lost_log && !has_tcp_alone(worker.ucx)) {
    worker.not_heard_because = "some lines of its UCX log were lost";
    worker.ucx.heard = false;
    worker.ucx.connections.clear();
  }
}

WorkerRecord& NodeSampler::record_of(const Enrolment& enrolment) {
  std::vector<WorkerRecord>& workers = record_.workers;
  const auto place = std::ranges::lower_bound(workers, enrolment.slot, {}, &WorkerRecord::slot);
  if (place != workers.end() && place->slot == enrolment.slot) return *place;
  if (workers.empty()) start_ = Deadline::Clock::now();
  record_.node = enrolment.node;
  record_.fabric = enrolment.fabric;
  if (!enrolment.gpu.empty()) gpus_.watch(enrolment.slot, enrolment.gpu);
  for (const bool is_rail : {true, false}) {
    for (const std::string& device : is_rail ? enrolment.intent.rails : enrolment.intent.interfaces) {
      traffic_.watch(device, is_rail, read_device_counters(device, is_rail));
    }
  }
  return *workers.insert(
      place, {.worker = enrolment.worker,
              .slot = enrolment.slot,
              .intent = enrolment.intent,
              .not_heard_because = printable(enrolment.not_heard_because, max_recorded_path_bytes)});
}

void NodeSampler::sample(const Heard& heard) {
  if (heard.workers.empty()) return;
  std::vector<pid_t> roots;
  for (const auto& [enrolment, process] : heard.workers) {
    if (!exits_.of_slot(enrolment.slot).wait_status) roots.push_back(enrolment.process);
  }
  std::map<pid_t, std::vector<pid_t>> trees = trees_.by_root(roots);
  for (const auto& [enrolment, process] : heard.workers) {
    WorkerRecord& worker = record_of(enrolment);
    const bool is_helper =
        process.process == watched_[worker.slot].heard_helper && process.evidence.connections.empty();
    if (process.evidence.heard && !is_helper) worker.ucx = process.evidence;
    worker.ucx.warnings = process.evidence.warnings;
    // Until its exec a task is a copy of slurmstepd, and may be the leader's parent.
    const bool is_worker = stat_of_process(enrolment.process).value_or(ProcessStat{}).has_own_program;
    watched_[worker.slot].processes = is_worker ? trees[enrolment.process] : std::vector<pid_t>{};
    sample_processes(worker, process.process);
    WorkerExit exit = exits_.of_slot(worker.slot);
    exit.has_lost_log |= heard.finished && process.stops_within_line;
    enter_exit(worker, exit);
    forget_our_variables(worker.ucx.variables);
    if (!needs_tcp_peers(worker, record_.fabric)) worker.tcp_peers.clear();
  }
  sample_counters();
  gpus_.sample(record_.workers, std::chrono::duration_cast<std::chrono::milliseconds>(age()));
  record_.updated = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
  record_.recorder_cpu_ms = cpu_microseconds(RUSAGE_SELF) / 1000;
}

void NodeSampler::sample_processes(WorkerRecord& worker, pid_t ucx_process) {
  Watched& watched = watched_[worker.slot];
  watched.resident_bytes = 0;
  std::uint64_t cpu_ms = 0;
  std::uint64_t peak_of_one = 0;
  std::pair<std::uint64_t, pid_t> largest;
  for (const pid_t process : watched.processes) {
    const std::optional<ProcessStat> stat = stat_of_process(process);
    if (!stat) continue;
    cpu_ms += stat->cpu_ms;
    const ProcessStatus status = status_of_process(process);
    watched.resident_bytes += stat->resident_bytes + status.huge_page_bytes;
    peak_of_one = std::max(peak_of_one, status.peak_resident_bytes);
    largest = std::max(largest, {stat->resident_bytes, process});
  }
  if (watched.resident_bytes == 0) return;
  worker.cpu_ms = std::max(worker.cpu_ms.value_or(0),
                           cpu_ms - std::min(cpu_ms, exits_.of_slot(worker.slot).cpu_ms_before));
  worker.peak_memory_bytes =
      std::max({worker.peak_memory_bytes.value_or(0), watched.resident_bytes, peak_of_one});
  if (std::ranges::count(watched.processes, ucx_process) > 0) {
    sample_main_process(worker, ucx_process);
  } else if (worker.program.empty() || watched.resident_bytes * 2 > *worker.peak_memory_bytes) {
    // Once the server has ended, what is left of its wrapper does not speak for the worker.
    const auto is_another_program = [&] {
      return largest.second != watched.main_process || recorded_program_of(largest.second) != worker.program;
    };
    if (worker.ucx.heard && worker.ucx.connections.empty() && is_another_program() &&
        !ucx_library_of_process(largest.second).empty()) {
      watched.heard_helper = ucx_process;
      worker.ucx = {};
    }
    sample_main_process(worker, largest.second);
  }
}

void NodeSampler::sample_main_process(WorkerRecord& worker, pid_t process) {
  Watched& watched = watched_[worker.slot];
  const std::string program = recorded_program_of(process);
  if (program.empty()) return;
  if (std::exchange(watched.main_process, process) != process || program != worker.program) {
    watched.samples_of_main_process = 0;
  }
  worker.program = program;
  // What follows seldom changes, so it is read ever more rarely.
  const bool is_due = std::has_single_bit(++watched.samples_of_main_process);
  if (is_due) worker.cpus = printable(status_of_process(process).cpus, max_recorded_path_bytes);
  if (is_due && !worker.ucx.heard && worker.ucx.library.empty()) {
    worker.ucx.library = printable(ucx_library_of_process(process), max_recorded_path_bytes);
    worker.ucx.variables.clear();
    keep_ucx_variables(environment_of_process(process), worker.ucx.variables);
  }
  if (needs_tcp_peers(worker, record_.fabric) && (is_due || worker.tcp_peers.size() < max_tcp_peers)) {
    keep_tcp_peers(worker.tcp_peers, tcp_peers_of_process(process));
  }
}

void NodeSampler::sample_counters() {
  std::vector<RailCounters> readings;
  for (const DeviceTraffic& device : traffic_.traffic().devices) {
    readings.push_back(read_device_counters(device.device, device.is_rail));
  }
  traffic_.add(std::chrono::duration_cast<std::chrono::milliseconds>(age()), readings);
  record_.traffic = traffic_.traffic();
}

void NodeSampler::measure_numa_placement() {
  for (WorkerRecord& worker : record_.workers) {
    Watched& watched = watched_[worker.slot];
    if (watched.resident_bytes <= watched.resident_when_measured + watched.resident_when_measured / 10)
      continue;
    watched.resident_when_measured = watched.resident_bytes;
    std::map<std::string, std::uint64_t> bytes;
    for (const pid_t process : watched.processes) add_memory_by_numa_node(process, bytes);
    enter_numa_placement(worker, std::move(bytes), watched.resident_bytes);
  }
}

}  // namespace presto
