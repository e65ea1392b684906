#include "spank/record/record_conclusion.hpp"

#include <fcntl.h>

#include <algorithm>
#include <ctime>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/record/fall_backs.hpp"
#include "common/record_files/record_files.hpp"
#include "common/run_folder/run_folder.hpp"

namespace presto {
namespace {

Finding record_is_not_saved(const std::string& node, const std::string& why) {
  Finding finding = make_finding(Code::record_not_saved, "the record stops short of the step's end: " + why,
                                 "Keep the run folder in place and writable, with free space.");
  finding.nodes = {node};
  return finding;
}

// `own` is newer than its file if the disk is full. With `own_workers_only`, the others only explain.
Findings fall_backs_among(const std::string& path, std::vector<std::string> names, const NodeRecord& own,
                          bool own_workers_only) {
  std::erase(names, own.node);
  std::vector<NodeRecord> nodes = read_node_records(path, names).nodes;
  nodes.push_back(own);
  std::vector<JudgedWorker> workers = judge_data_paths(nodes);
  if (own_workers_only)
    std::erase_if(workers, [&](const JudgedWorker& one) { return one.node != &nodes.back(); });
  return find_fall_backs(workers);
}

}  // namespace

RecordConclusion conclude_record(const Recorder& recorder, int run_folder, const std::string& node,
                                 const std::string& end_mark) {
  // By the descriptor, since in a container the path is not the node's.
  const std::string path = text("/proc/self/fd/{}/{}", run_folder, record_folder_name);
  std::optional<NodeRecord> record = recorder.await_record();
  bool is_whole = true;
  if (!record) {
    // Some of Slurm's process trackers kill the recorder along with the workers.
    StoredRecords saved = read_node_records(path, {node});
    if (saved.nodes.empty()) return {{record_is_not_saved(node, "the recorder has ended without one")}};
    record = std::move(saved.nodes[0]);
    is_whole = recorder.exits().recorder_saw_the_end() && !is_stale(*record, std::time(nullptr));
  }
  for (WorkerRecord& worker : record->workers) recorder.exits().complete(worker);
  record->ended = is_whole;
  const auto is_explained = [](const WorkerRecord& worker) {
    return worker.ucx.heard || (worker.not_heard_because.empty() && worker.ucx.library.empty());
  };
  RecordConclusion conclusion{.explains_counters =
                                  is_whole && std::ranges::all_of(record->workers, is_explained)};
  if (!is_whole)
    conclusion.findings += record_is_not_saved(node, "the recorder has ended before the workers");

  const Descriptor folder(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  const bool is_saved = folder && save_node_record(folder.get(), *record);
  if (!is_saved) conclusion.findings += record_is_not_saved(node, describe_errno(errno));
  // An empty file, for which a full disk usually still has room.
  const bool is_marked = folder && write_whole_file(folder.get(), node + end_mark, "", IfPresent::replace);
  if (!is_rdma(record->fabric)) return conclusion;

  const RecordListing listing = list_records(path);
  const auto node_count = static_cast<std::size_t>(record->node_count);
  const bool sees_all = listing.nodes.size() >= node_count;
  if (sees_all && listing.ended.size() + (is_marked ? 0 : 1) >= node_count) {
    const Findings found = fall_backs_among(path, listing.nodes, *record, false);
    // Several nodes may each find that they are the last.
    if (!found.empty() &&
        (write_whole_file(folder.get(), "worker-fell-back.txt", render_findings(found), IfPresent::fail) ||
         errno != EEXIST)) {
      conclusion.findings += found;
    }
  } else if (!sees_all || !is_saved || !is_marked) {
    // This node cannot count on a last one to speak for it.
    conclusion.findings += fall_backs_among(path, listing.nodes, *record, true);
  }
  return conclusion;
}

}  // namespace presto
