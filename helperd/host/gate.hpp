// A cluster's gate: a step on the coordinator's node that carries its owner's connections from other hosts to
// the servers. It speaks HTTP's CONNECT, and takes a caller who knows the secret for the owner.
#pragma once

#include <optional>
#include <string>

#include "common/model/finding.hpp"

namespace presto {

inline constexpr const char* relay_program_name = "presto-relay";
inline constexpr const char* gate_secret_variable = "PRESTO_GATE_SECRET";
inline constexpr const char* gate_secret_header = "X-Presto-Gate: ";
inline constexpr const char* gate_greeting = "presto: the gate listens:";  // then its port and its step

// In the run folder, and its owner's alone.
inline constexpr const char* gate_folder_name = "gate";

struct Gate {
  std::string host;
  int port = 0;
  std::string secret;
};

// Nothing unless the folder is that of a cluster of this user's.
std::optional<Gate> read_gate(const std::string& run_folder);

// Throws Refusal.
void write_gate(const std::string& run_folder, const Gate& gate);

Finding gate_unreachable(const Gate& gate, const std::string& why);

}  // namespace presto
