// What passes between a session and its probe, and between probes: one line of versioned JSON each.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/judgement/observations.hpp"
#include "common/model/fabric.hpp"

namespace presto {

inline constexpr int probe_protocol_version = 1;

inline constexpr int max_proof_megabytes = 1 << 20;

struct Endpoint {
  std::string address;
  int port = 0;
};

struct RailOrder {
  std::string name;
  std::string address;  // of the first slot that uses it
};

struct ListenerOrder {
  int slot = 0;
  Endpoint endpoint;
};

// The session's first message.
struct CheckOrder {
  Fabric fabric = Fabric::off;
  bool check_verbs = false;
  bool check_ucx = false;
  bool use_devices = true;
  bool offer_proof = false;
  std::vector<RailOrder> rails;
  std::vector<std::string> net_devices;  // for UCX_NET_DEVICES: all slots' together
  std::vector<std::string> modules;      // of UCX, which the workers need
  std::vector<ListenerOrder> listeners;
  std::string worker_command;
  std::string required_prefix;
};

// Its second, for the fabric proof.
struct ProofOrder {
  std::string previous;  // contacts
  std::string next;
  int megabytes = 1;
  int milliseconds = 0;  // within which to answer
};

// From the probe: any number with `doing`, then one with `node` or `proof`.
struct ProbeReport {
  std::string doing;
  int exec_errno = 0;
  std::optional<NodeSeen> node;
  std::optional<std::vector<RailProof>> proof;
};

struct Contact {
  Endpoint door;
  std::string token;  // tells a neighbour from a stranger
  int rails = 0;
  Fabric fabric = Fabric::off;
  std::string host;  // its name and its kernel's boot id, as two hosts may have one name
};

// A probe's first words to another.
struct Greeting {
  std::string token;
  int megabytes = 0;
};

// The answer at a probe's door: where each of its rails takes its TCP control.
struct RailDirectory {
  std::vector<Endpoint> rails;
};

// The answer of one rail.
struct Welcome {
  std::string ucx_address;  // in hexadecimal; empty if UCX did not start
  std::uint64_t tag = 0;    // also seeds the payload
};

// From a probe to the process of one of its rails.
struct RailTask {
  std::string next_token;
  std::vector<Endpoint> calls;
  int callers = 0;
  int megabytes = 1;
  int milliseconds = 0;
};

// These exist for the messages above, RailEnd and RailProof.
template <typename Message>
std::string encode_line(const Message& message);

// Nothing if the line is malformed or of another version.
template <typename Message>
std::optional<Message> decode_line(const std::string& line);

}  // namespace presto
