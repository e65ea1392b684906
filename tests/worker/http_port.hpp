// The test worker's HTTP port. Over it workers learn, apart from UCX, that a peer is up or has finished.
#pragma once

#include <netdb.h>

#include <memory>
#include <string>

namespace presto {

struct PortAddress {
  std::string address;
  int port = 0;
};

// Throws std::runtime_error if it is no IP address.
std::shared_ptr<addrinfo> resolve(const PortAddress& place);

// From now on a thread answers every request with "{}". Throws std::runtime_error.
void serve_http(const PortAddress& own);

// How many peers have called tell_finished() on us.
int finished_peers();

// These take a second at most, and are false if the peer did not take the connection.
bool is_listening(const PortAddress& peer);
bool tell_finished(const PortAddress& peer);

}  // namespace presto
