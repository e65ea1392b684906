// Which workers' data left the fabric, and whose fault that is.
//
// A connection has one transport at both ends, so a worker that falls back takes its peers' connections to it
// along. UCX does not say to whom a connection leads, so the peers are told apart by what else is known.
#pragma once

#include <string>
#include <vector>

#include "common/model/finding.hpp"
#include "common/record/node_record.hpp"

namespace presto {

enum class DataPath {
  unknown,         // UCX did not tell
  none,            // it exchanged nothing with other nodes, or in a step of one node with other workers
  fabric,          // the step's own, which may be TCP
  peer_fell_back,  // TCP, because of the workers that it talked to
  fell_back,
};

std::string_view name_of(DataPath path);  // "fell-back"

struct JudgedWorker {
  const NodeRecord* node = nullptr;
  const WorkerRecord* record = nullptr;
  DataPath path = DataPath::unknown;
  std::string cause;  // of a fall-back, where the worker shows one
};

constexpr bool is_faster_than_tcp(Fabric fabric) {
  return is_rdma(fabric) || fabric == Fabric::nvlink;
}

// It has loaded UCX, which does not log to us, with settings that shut out the fabric.
bool is_unheard_and_off_fabric(const WorkerRecord& worker, Fabric fabric);

// By worker id. The result points into `nodes`.
std::vector<JudgedWorker> judge_data_paths(const std::vector<NodeRecord>& nodes);

// One `worker-fell-back` and one `nvlink-bypassed` at the most.
Findings find_fall_backs(const std::vector<JudgedWorker>& workers);

// The worst way of its large messages over the fabric's connections, for each type of memory.
std::map<std::string, std::string> large_messages_of(const UcxEvidence& evidence);
std::map<std::string, std::string> large_messages_of(const JudgedWorker& worker);  // of one node: within it

// "worker 1" or "workers 1,4-7"; a long list ends in "and 12 more". The ids are ascending.
std::string name_workers(const std::vector<int>& ids);

}  // namespace presto
