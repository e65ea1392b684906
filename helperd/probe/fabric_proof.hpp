#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "common/probing/tcp_control.hpp"
#include "helperd/probe/worker_libraries.hpp"

namespace presto {

// This node's part of the ring. Each rail has a process, as each worker will: UCX is forced onto it by its
// environment, it has a memlock allowance of its own, and if it hangs or crashes the rail can be named.
class FabricProof {
 public:
  // Forks, so it must come before any library is loaded. Throws std::runtime_error.
  FabricProof(const CheckOrder& order, const WorkerLibraries& libraries);

  // Waits until UCX has started on every rail, so that no neighbour's patience is spent on that.
  std::string contact_when_ready();

  std::vector<RailProof> prove(const ProofOrder& order);

 private:
  struct Rail {
    std::string name;
    pid_t pid = -1;
    LineChannel channel;
    Descriptor output;
  };

  void start_rail(Fabric fabric, const RailOrder& order, const WorkerLibraries& libraries);
  void answer_door();
  RailDirectory ask_next(const Contact& next, const Deadline& deadline, std::string& error);
  RailProof collect(Rail& rail, const Deadline& deadline);

  Contact contact_;
  RailDirectory directory_;
  std::vector<Rail> rails_;
  std::optional<Doorway> door_;
};

}  // namespace presto
