#include "common/system/routes.hpp"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <map>

#include "common/system/netlink.hpp"

namespace presto {
namespace {

struct KernelRoute {
  std::vector<unsigned> interfaces;
  std::optional<IpAddress> source;
  bool is_local = false;
  bool has_gateway = false;
};

bool names_gateway(const NetlinkAttributes& route) {
  return route.has(RTA_GATEWAY) || route.has(RTA_VIA) || route.has(RTA_MULTIPATH);
}

KernelRoute kernel_route_of(const NetlinkEntry<rtmsg>& entry) {
  const auto& [header, attributes] = entry;
  KernelRoute route{.source = attributes.address(RTA_PREFSRC, header.rtm_family),
                    .is_local = header.rtm_type == RTN_LOCAL,
                    .has_gateway = names_gateway(attributes)};
  if (attributes.has(RTA_OIF)) route.interfaces.push_back(attributes.number<unsigned>(RTA_OIF));
  for (std::string hops = attributes.bytes(RTA_MULTIPATH); hops.size() >= sizeof(rtnexthop);) {
    const auto hop = netlink_value<rtnexthop>(hops);
    if ((hop.rtnh_flags & RTNH_F_DEAD) == 0)
      route.interfaces.push_back(static_cast<unsigned>(hop.rtnh_ifindex));
    hops.erase(0, std::max<std::size_t>(RTNH_ALIGN(hop.rtnh_len), sizeof hop));
  }
  return route;
}

// With RTM_F_FIB_MATCH the kernel tells the whole route that matches, and not just the hop that it picks.
std::optional<KernelRoute> look_up_route(const Netlink& socket, const std::string& address, unsigned flags) {
  const std::optional<IpAddress> target = parse_ip_address(address);
  if (!target) return std::nullopt;
  const rtmsg question{.rtm_family = static_cast<unsigned char>(target->is_v6 ? AF_INET6 : AF_INET),
                       .rtm_dst_len = static_cast<unsigned char>(target->bits()),
                       .rtm_flags = flags};
  const auto destination = target->used_bytes();
  const auto answer =
      socket.get(RTM_GETROUTE, question, RTA_DST, std::string(destination.begin(), destination.end()));
  return answer ? std::optional(kernel_route_of(*answer)) : std::nullopt;
}

std::string interface_name(unsigned index) {
  std::array<char, IF_NAMESIZE> name{};
  return ::if_indextoname(index, name.data()) != nullptr ? name.data() : "";
}

}  // namespace

std::optional<Route> route_to(const std::string& address) {
  const std::optional<KernelRoute> route = look_up_route(Netlink(), address, 0);
  if (!route || route->interfaces.empty()) return std::nullopt;
  return Route{interface_name(route->interfaces.front()), route->source ? route->source->str() : "",
               route->is_local};
}

PeerRoutes routes_to(const std::vector<std::string>& addresses) {
  const Netlink socket;
  PeerRoutes routes;
  std::map<unsigned, bool> has_gateway;  // by interface
  for (const std::string& address : addresses) {
    const std::optional<KernelRoute> taken = look_up_route(socket, address, 0);
    if (!taken) {
      routes.unrouted.push_back(address);
      continue;
    }
    if (taken->source) routes.sources.insert(taken->source->str());
    if (taken->is_local) continue;
    for (const KernelRoute& route :
         {*taken, look_up_route(socket, address, RTM_F_FIB_MATCH).value_or(*taken)}) {
      for (const unsigned index : route.interfaces) has_gateway[index] |= route.has_gateway;
    }
  }
  for (const auto& [index, is_routed] : has_gateway) {
    routes.devices.insert(interface_name(index));
    if (is_routed) routes.to_routers.insert(interface_name(index));
  }
  return routes;
}

std::vector<Subnet> networks_behind_routers() {
  std::vector<Subnet> networks;
  for (const auto& [header, attributes] : Netlink().dump<rtmsg>(RTM_GETROUTE)) {
    const std::optional<IpAddress> network = attributes.address(RTA_DST, header.rtm_family);
    if (network && header.rtm_dst_len > 0 && names_gateway(attributes))
      networks.push_back({*network, header.rtm_dst_len});
  }
  return networks;
}

}  // namespace presto
