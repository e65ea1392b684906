// What passes between a proof session and the probe that stands in for one group of slots.
#pragma once

#include <string>
#include <vector>

#include "common/base/environment.hpp"
#include "common/probing/probe_messages.hpp"
#include "common/proof/legs.hpp"
#include "common/system/tcp_sockets.hpp"

namespace presto {

// Set in a probe's environment, this makes it a slot's stand-in and not the node check.
inline constexpr const char* slot_probe_variable = "PRESTO_PROBE_AS_SLOT";

struct ListenOrder {
  Fabric fabric = Fabric::off;
  std::string worker_command;
  std::uint64_t token = 0;
  std::vector<int> ports;
  IdSet cpus;             // none: stay unbound
  Environment variables;  // for a probe that was started for the node checks; an empty one is unset
  bool handles_peer_errors = true;
  std::optional<GpuOrder> gpu;
};

struct ListenAnswer {
  std::string start_error;
  std::vector<std::string> listener_errors;  // for each port; empty where it listens
};

struct Dial {
  int from_slot = 0;
  int to_slot = 0;
  std::string address;
  int port = 0;
  std::uint64_t payload_bytes = 0;
  std::uint64_t timed_bytes = 0;
  bool is_within_node = false;
  bool by_worker_address = false;
};

struct DialOrder {
  std::uint64_t token = 0;  // of the target node
  std::vector<Dial> dials;
  int callers = 0;  // how many legs are to come in meanwhile
  int timed_milliseconds = 0;
  int quiet_milliseconds = 0;  // after so long without any progress it gives up
  int most_milliseconds = 0;
};

struct DialAnswer {
  std::vector<LegResult> legs;
  int served = 0;              // incoming legs whose payload arrived
  int pause_milliseconds = 0;  // the longest for which it has stood still since its last answer
};

}  // namespace presto
