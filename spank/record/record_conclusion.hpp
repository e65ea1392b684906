// After a node's last worker: its record is completed, and the last node to end tells who fell back.
#pragma once

#include <optional>
#include <string>

#include "common/model/finding.hpp"
#include "spank/record/recorder.hpp"

namespace presto {

struct RecordConclusion {
  Findings findings;               // for this node to print
  bool explains_counters = false;  // each of its workers told of its transports, or never loaded UCX
};

// As the user. `run_folder` is a descriptor, and `end_mark` is from record_end_mark().
RecordConclusion conclude_record(const Recorder& recorder, int run_folder, const std::string& node,
                                 const std::string& end_mark);

}  // namespace presto
