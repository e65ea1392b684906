#include "spank/record/record_conclusion.hpp"

#include <fcntl.h>

#include <algorithm>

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

RecordConclusion conclude_record(const Recorder& recorder, int run_folder, const std::string& node) {
  // By the descriptor, since in a container the path is not the node's.
  const std::string path = text("/proc/self/fd/{}/{}", run_folder, record_folder_name);
  std::optional<NodeRecord> record = recorder.await_record();
  if (!record) {
    // Some of Slurm's process trackers kill the recorder along with the workers.
    StoredRecords saved = read_node_records(path, {node});
    if (saved.nodes.empty()) return {{record_is_not_saved(node, "the recorder has ended without one")}};
    record = std::move(saved.nodes[0]);
  }
  for (WorkerRecord& worker : record->workers) recorder.exits().complete(worker);
  record->ended = true;
  const auto is_explained = [](const WorkerRecord& worker) {
    return worker.ucx.heard || (worker.not_heard_because.empty() && worker.ucx.library.empty());
  };
  RecordConclusion conclusion{.explains_counters = std::ranges::all_of(record->workers, is_explained)};

  const Descriptor folder(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  const bool is_saved = folder && save_node_record(folder.get(), *record) &&
                        write_whole_file(folder.get(), node + ".ended", "", IfPresent::replace);
  if (!is_saved) conclusion.findings += record_is_not_saved(node, describe_errno(errno));
  if (!is_rdma(record->fabric)) return conclusion;

  // A node that cannot save, or does not see every other's record, cannot count on a last one to speak for
  // it.
  const RecordListing listing = list_records(path);
  const auto node_count = static_cast<std::size_t>(record->node_count);
  if (!is_saved || listing.nodes.size() < node_count) {
    conclusion.findings += fall_backs_among(path, listing.nodes, *record, true);
  } else if (listing.ended >= node_count) {
    const Findings found = fall_backs_among(path, listing.nodes, *record, false);
    // Several nodes may each find that they are the last.
    if (!found.empty() &&
        (write_whole_file(folder.get(), "worker-fell-back.txt", render_findings(found), IfPresent::fail) ||
         errno != EEXIST)) {
      conclusion.findings += found;
    }
  }
  return conclusion;
}

}  // namespace presto
