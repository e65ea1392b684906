#pragma once

#include <string>

namespace presto {

// The way that the kernel sends a packet to one address, from a socket that is bound to none.
struct Route {
  std::string device;
  std::string source;     // the address that the packet carries as its sender's
  bool is_local = false;  // the address is this host's own
};

}  // namespace presto
