#pragma once

#include <set>
#include <string>
#include <vector>

namespace presto {

// The way that the kernel sends a packet to one address, from a socket that is bound to none.
struct Route {
  std::string device;
  std::string source;     // the address that the packet carries as its sender's
  bool is_local = false;  // the address is this host's own
};

// The ways to many addresses together.
struct PeerRoutes {
  std::set<std::string> devices;  // that a connection to another host may leave by; a route can have several
  std::set<std::string> to_routers;  // those of them by which a peer is reached through a router
  std::set<std::string> sources;
  std::vector<std::string> unrouted;
};

}  // namespace presto
