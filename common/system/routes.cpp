// Without libmnl, which the plugin would then need on every node.
#include "common/system/routes.hpp"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <map>
#include <set>
#include <system_error>

#include "common/system/descriptor.hpp"

namespace presto {
namespace {

struct KernelRoute {
  std::vector<unsigned> interfaces;
  std::optional<IpAddress> source;
  bool is_local = false;
  bool has_gateway = false;
};

[[noreturn]] void throw_unanswered() {
  throw std::system_error(errno, std::generic_category(), "cannot ask the kernel for routes");
}

Descriptor open_route_socket() {
  Descriptor socket(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
  if (!socket) throw_unanswered();
  return socket;
}

bool names_gateway(const rtattr& field) {
  return field.rta_type == RTA_GATEWAY || field.rta_type == RTA_VIA || field.rta_type == RTA_MULTIPATH;
}

KernelRoute parse_kernel_route(nlmsghdr* answer, bool is_v6) {
  auto* header = static_cast<rtmsg*>(NLMSG_DATA(answer));
  KernelRoute route{.is_local = header->rtm_type == RTN_LOCAL};
  auto left = RTM_PAYLOAD(answer);
  for (rtattr* field = RTM_RTA(header); RTA_OK(field, left); field = RTA_NEXT(field, left)) {
    if (field->rta_type == RTA_OIF) route.interfaces.push_back(*static_cast<unsigned*>(RTA_DATA(field)));
    if (field->rta_type == RTA_PREFSRC) {
      IpAddress& source = route.source.emplace(IpAddress{.is_v6 = is_v6});
      std::memcpy(source.bytes.data(), RTA_DATA(field), source.used_bytes().size());
    }
    route.has_gateway = route.has_gateway || names_gateway(*field);
    if (field->rta_type != RTA_MULTIPATH) continue;
    auto hops_left = static_cast<int>(RTA_PAYLOAD(field));
    for (auto* hop = static_cast<rtnexthop*>(RTA_DATA(field));
         hops_left >= int{sizeof *hop} && RTNH_OK(hop, hops_left);
         hops_left -= RTNH_ALIGN(hop->rtnh_len), hop = RTNH_NEXT(hop)) {
      if ((hop->rtnh_flags & RTNH_F_DEAD) == 0)
        route.interfaces.push_back(static_cast<unsigned>(hop->rtnh_ifindex));
    }
  }
  return route;
}

// With RTM_F_FIB_MATCH the kernel tells the whole route that matches, and not just the hop that it picks.
std::optional<KernelRoute> look_up_route(const Descriptor& socket, const std::string& address,
                                         unsigned flags) {
  const std::optional<IpAddress> target = parse_ip_address(address);
  if (!target) return std::nullopt;
  const auto field_bytes = static_cast<unsigned short>(RTA_LENGTH(target->used_bytes().size()));
  const struct {
    nlmsghdr message;
    rtmsg route;
    rtattr field;
    decltype(target->bytes) destination;
  } question{{.nlmsg_len = static_cast<unsigned>(NLMSG_LENGTH(sizeof(rtmsg)) + field_bytes),
              .nlmsg_type = RTM_GETROUTE,
              .nlmsg_flags = NLM_F_REQUEST},
             {.rtm_family = static_cast<unsigned char>(target->is_v6 ? AF_INET6 : AF_INET),
              .rtm_dst_len = static_cast<unsigned char>(target->bits()),
              .rtm_flags = flags},
             {field_bytes, RTA_DST},
             target->bytes};
  // The kernel has answered by the time that send() returns.
  alignas(nlmsghdr) std::array<char, 8192> bytes;
  if (::send(socket.get(), &question, question.message.nlmsg_len, 0) < 0 ||
      ::recv(socket.get(), bytes.data(), bytes.size(), MSG_DONTWAIT) < ssize_t{sizeof(nlmsghdr)}) {
    throw_unanswered();
  }
  auto* answer = reinterpret_cast<nlmsghdr*>(bytes.data());
  if (answer->nlmsg_type != RTM_NEWROUTE) return std::nullopt;
  return parse_kernel_route(answer, target->is_v6);
}

std::optional<Subnet> network_behind_router(nlmsghdr* message) {
  auto* header = static_cast<rtmsg*>(NLMSG_DATA(message));
  if (header->rtm_family != AF_INET && header->rtm_family != AF_INET6) return std::nullopt;
  Subnet network{{.is_v6 = header->rtm_family == AF_INET6}, header->rtm_dst_len};
  bool has_gateway = false;
  auto left = RTM_PAYLOAD(message);
  for (rtattr* field = RTM_RTA(header); RTA_OK(field, left); field = RTA_NEXT(field, left)) {
    if (field->rta_type == RTA_DST)
      std::memcpy(network.address.bytes.data(), RTA_DATA(field), network.address.used_bytes().size());
    has_gateway = has_gateway || names_gateway(*field);
  }
  return has_gateway && network.prefix_length > 0 ? std::optional(network) : std::nullopt;
}

std::string interface_name(unsigned index) {
  std::array<char, IF_NAMESIZE> name{};
  return ::if_indextoname(index, name.data()) != nullptr ? name.data() : "";
}

}  // namespace

std::optional<Route> route_to(const std::string& address) {
  const std::optional<KernelRoute> route = look_up_route(open_route_socket(), address, 0);
  if (!route || route->interfaces.empty()) return std::nullopt;
  return Route{interface_name(route->interfaces.front()), route->source ? route->source->str() : "",
               route->is_local};
}

PeerRoutes routes_to(const std::vector<std::string>& addresses) {
  const Descriptor socket = open_route_socket();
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
  const Descriptor socket = open_route_socket();
  const struct {
    nlmsghdr message;
    rtmsg route;
  } question{{.nlmsg_len = NLMSG_LENGTH(sizeof(rtmsg)),
              .nlmsg_type = RTM_GETROUTE,
              .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
             {}};
  if (::send(socket.get(), &question, question.message.nlmsg_len, 0) < 0) throw_unanswered();
  std::vector<Subnet> networks;
  alignas(nlmsghdr) std::array<char, 32768> bytes;  // the most that the kernel puts in one datagram
  for (;;) {
    // Each recv() has the kernel queue the next part.
    ssize_t left = ::recv(socket.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (left <= 0) throw_unanswered();
    for (auto* message = reinterpret_cast<nlmsghdr*>(bytes.data()); NLMSG_OK(message, left);
         message = NLMSG_NEXT(message, left)) {
      if (message->nlmsg_type != RTM_NEWROUTE) return networks;
      if (const std::optional<Subnet> network = network_behind_router(message)) networks.push_back(*network);
    }
  }
}

}  // namespace presto
