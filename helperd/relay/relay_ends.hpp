// The two ends of the way from a host outside the job to a cluster's servers. Both run as the cluster's
// owner.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "common/system/descriptor.hpp"
#include "helperd/host/gate.hpp"

namespace presto {

// Serves until it is killed. Throws Refusal if `coordinator_port` is taken on this node.
[[noreturn]] void run_gate(const std::string& secret, const std::string& server, int coordinator_port);

// Prints a URI at which this user alone reaches `target` ("host:port"), and the id of the process that
// goes on in the background for as long as the gate does. Throws Refusal.
void run_forwarder(const Gate& gate, const std::string& target);

// For `cluster status`: a line for each RDMA port and each interface of this node, and one that ends the
// reading.
void print_rail_readings(bool repeats);

inline constexpr std::chrono::seconds relay_patience{10};

// A request that the gate answers, and whose connection it then keeps open.
inline constexpr const char* watch_request = "WATCH";

// By name or address. Empty, with errno set, on failure.
Descriptor connect_to(const std::string& host, int port);

// An HTTP message up to its empty line, and not a byte more. Nothing if it is late or too long.
std::optional<std::string> read_head(const Descriptor& socket);

// Copies both ways, until both have ended or one fails.
void carry_between(const Descriptor& one, const Descriptor& other);

// Gives each connection that `admits` takes to `serve`, on a thread of its own.
[[noreturn]] void serve_connections(const Descriptor& listener,
                                    const std::function<bool(const Descriptor&)>& admits,
                                    const std::function<void(const Descriptor&)>& serve);

}  // namespace presto
