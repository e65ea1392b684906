#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "common/base/format.hpp"
#include "common/base/json.hpp"
#include "common/base/strings.hpp"
#include "common/launch/srun_link.hpp"
#include "common/record/fall_backs.hpp"
#include "common/record_files/record_files.hpp"
#include "common/step/rail_usage.hpp"
#include "common/step/verdict.hpp"
#include "common/system/counter_files.hpp"
#include "common/system/local_socket.hpp"
#include "helperd/agent/background.hpp"
#include "helperd/agent/record/enrolment.hpp"
#include "helperd/agent/record/node_sampler.hpp"
#include "helperd/agent/roles.hpp"

namespace presto {
namespace {

constexpr std::chrono::seconds file_system_patience{10};
constexpr std::chrono::seconds srun_patience{5};
constexpr std::size_t most_bytes_of_worker = std::size_t{256} << 10U;  // in a record
constexpr int counters_file_version = 1;

struct NodeEnd {
  Descriptor folder;  // the run folder, since in a container its path is not the node's
  RailUsage moved;
  std::optional<NodeRecord> record;
  bool is_recorded = false;
  Findings idle_rails;
};

Finding record_stops_short(const std::string& why) {
  return make_finding(Code::record_not_saved, "the record stops short of the step's end: " + why,
                      "Keep the run folder in place and writable, with free space.");
}

Finding counters_are_lost(const std::string& why) {
  return make_finding(Code::counters_not_saved, "cannot write the rails' counters to the run folder: " + why,
                      "Keep the run folder in place and writable until the step has ended.");
}

RailUsage usage_since(RailUsage start) {
  for (auto& [rail, counters] : start.rails) counters = read_rail_counters(rail) - counters;
  for (auto& [name, counters] : start.interfaces) counters = read_interface_counters(name) - counters;
  return start;
}

NodeEnd read_notes() {
  NodeEnd end;
  std::string bytes;
  for (Descriptor passed; receive_with_descriptor(descriptor_of(AgentDescriptor::notes), bytes, passed) > 0;
       bytes.clear()) {
    const Message sent = unpack(bytes);
    end.is_recorded |= sent.at(0) == note::links;
    if (sent[0] == note::links) remove_log_links(passed.get(), sent.at(1));
    if (sent[0] == note::counters) end.moved = parse_json(whole_content(passed.get())).get<RailUsage>();
    if (sent[0] == note::folder) end.folder = std::exchange(passed, {});
  }
  std::this_thread::sleep_for(counter_lag);
  end.moved = usage_since(std::move(end.moved));
  return end;
}

// The recorder's latest, which is not marked as ended if that was stopped or killed.
std::optional<NodeRecord> last_record(const WorkerExits& exits) {
  try {
    std::string bytes = whole_content(descriptor_of(AgentDescriptor::record));
    NodeRecord latest = parse_node_record(take_frame(bytes, bytes.size()).value().front());
    for (WorkerRecord& worker : latest.workers) enter_exit(worker, exits.of_slot(worker.slot));
    return latest;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

// A failed worker explains idle rails, and so does a record in which each worker told of its transports or
// never loaded UCX.
bool explains_counters(const NodeEnd& end, const WorkerExits& exits, int slots) {
  for (int slot = 0; slot < slots; ++slot) {
    const WorkerExit exit = exits.of_slot(slot);
    if (worker_failed(exit.wait_status.value_or(0), std::chrono::milliseconds(exit.run_ms) < worker_start_up))
      return true;
  }
  return end.record && end.record->ended &&
         std::ranges::all_of(end.record->workers, [](const WorkerRecord& worker) {
           return worker.ucx.heard || (worker.not_heard_because.empty() && worker.ucx.library.empty());
         });
}

Findings save_files(const NodeEnd& end, const std::string& end_mark) {
  Findings faults;
  const int folder = end.folder.get();
  if (folder >= 0 && is_rdma(end.moved.fabric)) {
    Json file{{"version", counters_file_version}};
    file.update(Json(end.moved));
    const std::string name = counters_file_name(end.moved.node);
    if (!write_whole_file(folder, name, dump_json(file, 2) + '\n', IfPresent::fail))
      faults += counters_are_lost(describe_errno(errno));
    // By this file the report knows that nothing explains the counters.
    if (!end.idle_rails.empty())
      write_whole_file(folder, rail_idle_file_name, render_findings(end.idle_rails), IfPresent::fail);
  }
  if (!end.record) return faults;
  const Descriptor records = open_record_folder(folder);
  if (!records || !save_node_record(records.get(), *end.record))
    faults += record_stops_short(describe_errno(errno));
  // An empty file, for which a full disk usually still has room.
  write_whole_file(records.get(), end.moved.node + end_mark, "", IfPresent::replace);
  return faults;
}

// The totals are enough to judge by, and srun holds the records of all nodes at once.
std::string record_for_srun(NodeRecord whole) {
  const auto keep_ends = [](std::vector<std::uint64_t>& points) {
    if (points.size() > 2) points = {points.front(), points.back()};
  };
  keep_ends(whole.traffic.milliseconds);
  for (DeviceTraffic& device : whole.traffic.devices) {
    keep_ends(device.received);
    keep_ends(device.sent);
  }
  return render_node_record(whole);
}

// Who fell back shows only in all nodes' records together. They go by way of srun, so no file system can
// lose that warning.
void tell_end(SrunLink& srun, const NodeEnd& end, const Findings& findings) {
  std::vector<NodeRecord> records;
  if (end.record && (is_faster_than_tcp(end.record->fabric) ||
                     std::ranges::any_of(end.record->workers,
                                         [](const WorkerRecord& worker) { return worker.intent.nvlink; })))
    records.push_back(*end.record);
  const Message of_all = srun.ask({to_srun::ended, pack_findings(findings),
                                   pack_findings(find_fall_backs(judge_data_paths(records))),
                                   records.empty() ? "" : record_for_srun(records[0])});
  if (of_all.empty()) return;
  records.clear();
  for (const std::string& bytes : of_all) {
    if (!bytes.empty()) records.push_back(parse_node_record(bytes));
  }
  srun.ask({to_srun::judged, pack_findings(find_fall_backs(judge_data_paths(records)))});
}

}  // namespace

void conclude(const StepDescription& step) {
  const WorkerExits exits(descriptor_of(AgentDescriptor::exits), step.slot_count());
  static NodeEnd end = read_notes();
  Findings faults;
  if (end.is_recorded) {
    end.record = last_record(exits);
    if (!end.record || !end.record->ended) faults += record_stops_short("the recorder was stopped or killed");
  }
  if (step.nodes > 1 && !explains_counters(end, exits, step.slot_count()))
    end.idle_rails = find_idle_rails(end.moved);

  auto saved =
      in_background([mark = record_end_mark(step.job_id, step.step_id)] { return save_files(end, mark); });
  const Deadline for_files(file_system_patience);
  const Findings unstable = find_unstable_rails(end.moved);
  faults += unstable;
  try {
    // Before the files, since the srun of a cancelled step waits only for Slurm's KillWait.
    MessageSocket socket = call_srun(step, to_srun::conclude, Deadline(srun_patience));
    socket.limit_messages_to(static_cast<std::size_t>(step.workers + step.nodes) * most_bytes_of_worker);
    SrunLink srun(socket, srun_patience, [] {});
    Findings findings = at_node(std::move(faults), step.node_name);
    tell_end(srun, end, findings += end.idle_rails);
    tell_daemon(step, unstable);
    const std::string hung = text("its file system did not answer within {} s", file_system_patience.count());
    faults = ends_by(saved, for_files)
                 ? saved.get()
                 : Findings{end.record ? record_stops_short(hung) : counters_are_lost(hung)};
    if (!faults.empty()) srun.ask({to_srun::warn, pack_findings(at_node(faults, step.node_name))});
  } catch (const std::exception&) {  // srun is gone, or reads it when it wakes
    if (saved.valid()) ends_by(saved, for_files);
  }
  finish_role();
}

}  // namespace presto
