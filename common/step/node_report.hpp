// What one node tells the deciding node, and the form in which it crosses srun's relay.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/model/inventory.hpp"
#include "common/model/worker.hpp"

namespace presto {

// What sizes a node's workers: the part of the node that they have together.
struct NodeShape {
  int workers = 0;
  int numa_nodes = 0;
  int cores = 0;
  int gpus = 0;
  int rails = 0;
  std::uint64_t memory_bytes = 0;

  friend auto operator<=>(const NodeShape&, const NodeShape&) = default;
};

NodeShape shape_of(const std::vector<Slot>& slots, const Inventory& inventory);

struct NodeFacts {
  std::string name;
  std::string ucx_version;
  std::string ucx_library;
  std::string instance_type;
};

struct NodeReport {
  NodeFacts node;
  Fabric fabric = Fabric::off;
  NodeShape shape;
  std::vector<Worker> workers;  // none if the node could not be planned
  Findings findings;
};

// Records are JSON arrays without keys.
// Decoding throws Refusal for a record of another release, and std::exception for one that is damaged.
std::string encode_report(const NodeReport& report);
NodeReport decode_report(std::string_view record);

// Merged, and cut to max_findings_per_record with the gravest first.
inline constexpr std::size_t max_findings_per_record = 32;
std::string encode_findings(const Findings& findings);
Findings decode_findings(std::string_view record);

}  // namespace presto
