// The caller's network namespace, as rtnetlink tells it. /sys may show another one, or none.
#pragma once

#include <string>
#include <vector>

namespace presto {

struct Link {
  int index = 0;
  std::string name;
  bool up = false;  // and with a carrier
  bool loopback = false;
  bool default_route = false;  // the best one leaves through it
  std::string default_source;  // the source address that this route names, if any
  std::string default_gateway;
  int parent = 0;                            // of a VLAN, macvlan or IPoIB partition
  int master = 0;                            // the bond, team or bridge that it is part of
  std::vector<std::string> addresses;        // those that other nodes can reach, the preferred one first
  std::vector<std::string> later_addresses;  // as in NetDevice
};

// Throws Refusal.
std::vector<Link> read_links();

// `name` and the links stacked on it, the lower ones first.
std::vector<std::string> links_over(const std::vector<Link>& links, const std::string& name);

// `name` and the links that it is stacked on, the upper ones first.
std::vector<std::string> links_under(const std::vector<Link>& links, const std::string& name);

}  // namespace presto
