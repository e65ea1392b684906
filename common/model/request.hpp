#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "common/model/fabric.hpp"

namespace presto {

inline constexpr int max_workers_per_node = 512;

enum class Bind { numa, socket, off };
enum class Verify { off, node, fabric, mesh };
enum class Engine { native, java };

// What the user asked for, with the site's defaults filled in.
struct Request {
  int workers = 0;  // per node; 0 until the step's tasks tell
  Fabric fabric = Fabric::automatic;
  bool gpus = true;  // false: CPU workers even where there are GPUs
  Bind bind = Bind::numa;
  std::vector<std::vector<std::string>> rails;  // per slot, or one entry for all; empty: the planner chooses
  std::vector<std::string> addresses;           // interfaces or CIDRs: per slot, or one for all
  bool node_address = false;  // every slot takes the node's own address, as its rail's cannot work
  std::optional<int> base_port;
  std::optional<Verify> verify;      // nothing: as much of `fabric` as the step allows
  bool verify_is_typed = false;      // and not the site's default
  std::chrono::seconds timeout{30};  // how long a node waits for the others, in each round of the exchange
  bool allow_mixed = false;
  std::string run_folder;
  std::string etc_template;
  Engine engine = Engine::native;
  std::string coordinator;
  bool record = false;
  bool verbose = false;
};

}  // namespace presto
