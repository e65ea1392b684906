// What each node carried in a mesh, from its proof.json.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>

#include "common/step/step_file.hpp"

namespace presto {

// In Gb/s, of one worker's connection.
struct NodeRates {
  std::optional<double> sent;  // the median over its peers and workers
  std::optional<double> received;
  std::optional<double> of_ports;  // what the rails of such a worker could carry

  std::optional<double> lower() const { return sent && received ? std::min(sent, received) : std::nullopt; }
};

struct MeshRates {
  std::map<std::string, NodeRates> nodes;
  std::optional<double> usual;  // the median of the nodes' lower rates
};

MeshRates read_mesh_rates(const std::string& folder, const StepRecord& step);

// Peers that are all slow hide each other, so here their ports are the measure.
Findings find_slow_fabric(const MeshRates& rates);

}  // namespace presto
