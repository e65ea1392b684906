// Reads what UCX logs at the level `info` with UCX_PROTO_INFO=y.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "common/record/node_record.hpp"

namespace presto {

// From the best to the worst.
inline constexpr std::array<std::string_view, 6> large_message_ways{"nvlink", "rdma",       "staged",
                                                                    "copy",   "partly-tcp", "tcp"};

struct UcxLogLine {
  int process = 0;         // 0 if the line does not tell
  std::string_view level;  // "WARN"; empty for a line of a table
  std::string_view message;

  bool is_warning() const { return level == "WARN" || level == "ERROR" || level == "FATAL"; }
  // UCX prints such a line only because of the variables that we set.
  bool is_for_record() const {
    return level == "INFO" || level == "DIAG" ||
           (level.empty() && (message.empty() || message.starts_with('|') || message.starts_with('+')));
  }
};

UcxLogLine parse_ucx_log_line(std::string_view line);

// Gathers the lines of one process. What it keeps is bounded.
class UcxLogReader {
 public:
  // True if the evidence has changed.
  bool read(const UcxLogLine& line);

  const UcxEvidence& evidence() const { return evidence_; }

 private:
  bool read_connection(std::string_view message);
  void note_context(std::string_view connection, const std::vector<std::string>& lanes);
  bool read_local_connection(std::string_view name, const std::vector<std::string>& lanes);
  bool read_table_row(std::string_view row);
  bool read_warning(std::string_view message);

  UcxEvidence evidence_;
  std::map<std::string, std::size_t, std::less<>> connection_by_name_;  // "ucp_context_0 inter-node cfg#4"
  std::map<std::string, bool> context_has_rdma_;
  std::string table_connection_;
  std::string table_operation_;
};

// True if `ways` has changed.
bool keep_worse_way(std::map<std::string, std::string>& ways, const std::string& memory,
                    std::string_view way);

// Adds those of `variables` that bear on UCX and that `kept` lacks, up to a limit and without secrets.
void keep_ucx_variables(const Environment& variables, Environment& kept);

// Cut to `limit` bytes, and with a blank for each control character.
std::string printable(std::string_view words, std::size_t limit);

std::string_view transport_of(std::string_view lane);
bool is_rdma_lane(std::string_view lane);
bool has_rdma_lane(const UcxConnection& connection);

// RDMA, or cuda_ipc, which between nodes is NVLink.
bool is_fabric_lane(std::string_view lane);
bool has_fabric_lane(const UcxConnection& connection);

// It has connections to other nodes, and none of them with a lane of a faster fabric.
bool has_tcp_alone(const UcxEvidence& evidence);

}  // namespace presto
