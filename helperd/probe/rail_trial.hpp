// One rail's part of the fabric proof, in a process of its own.
#pragma once

#include <chrono>
#include <string>

#include "common/probing/tcp_control.hpp"
#include "helperd/probe/worker_libraries.hpp"

namespace presto {

// How long each stage of the proof waits. They shrink together where the whole has less time than they need.
struct ProofPatience {
  explicit ProofPatience(int milliseconds);

  std::chrono::milliseconds door;        // for the next node's list of rails
  std::chrono::milliseconds control;     // for a rail's TCP control, which a neighbour's door may delay
  std::chrono::milliseconds payload;     // since the last chunk
  std::chrono::milliseconds counters;    // for counters that lag
  std::chrono::milliseconds neighbours;  // for their reports, while they wait for theirs
};

std::uint64_t random_word();

// Starts UCX on the rail alone and says so on `parent`; then takes a RailTask from it and answers with a
// RailProof.
[[noreturn]] void serve_rail(Fabric fabric, const std::string& rail, const WorkerLibraries& libraries,
                             Doorway doorway, LineChannel& parent);

}  // namespace presto
