#include "helperd/inventory/net_links.hpp"

#include <sys/socket.h>
// After the C library's header, which it needs.
#include <linux/if.h>
#include <linux/rtnetlink.h>

#include <algorithm>
#include <optional>
#include <set>
#include <system_error>
#include <tuple>

#include "common/base/format.hpp"
#include "common/model/finding.hpp"
#include "common/system/netlink.hpp"

namespace presto {
namespace {

template <typename Header>
std::vector<NetlinkEntry<Header>> dump(std::uint16_t type) {
  try {
    return Netlink().dump<Header>(type);
  } catch (const std::system_error& fault) {
    throw Refusal(make_finding(Code::inventory_failed, fault.what(),
                               "Allow AF_NETLINK sockets in this container or service."));
  }
}

Link link_of(const NetlinkEntry<ifinfomsg>& entry) {
  const NetlinkAttributes info(entry.attributes.bytes(IFLA_LINKINFO));
  // A veth's link is its peer, and a link in another namespace has an index that means nothing here.
  const bool stacked = info.string(IFLA_INFO_KIND) != "veth" && !entry.attributes.has(IFLA_LINK_NETNSID);
  const unsigned flags = entry.header.ifi_flags;
  return {.index = entry.header.ifi_index,
          .name = entry.attributes.string(IFLA_IFNAME),
          .up = (flags & IFF_UP) != 0 && (flags & IFF_LOWER_UP) != 0,
          .loopback = (flags & IFF_LOOPBACK) != 0,
          .parent = stacked ? entry.attributes.number<int>(IFLA_LINK) : 0,
          .master = entry.attributes.number<int>(IFLA_MASTER)};
}

// Empty if the attribute is absent.
std::string attribute_address(const NetlinkAttributes& attributes, int type, int family) {
  const std::optional<IpAddress> address = attributes.address(type, family);
  return address ? address->str() : "";
}

// Link-local addresses are left out: they need a zone, and cloud images add 169.254 ones for services.
std::optional<std::string> reachable_address(const NetlinkEntry<ifaddrmsg>& entry) {
  const ifaddrmsg& header = entry.header;
  if (header.ifa_scope == RT_SCOPE_LINK || (header.ifa_flags & IFA_F_DADFAILED) != 0) return std::nullopt;
  // On a point-to-point link, IFA_ADDRESS is the peer's.
  const std::string address = attribute_address(
      entry.attributes, entry.attributes.has(IFA_LOCAL) ? IFA_LOCAL : IFA_ADDRESS, header.ifa_family);
  if (address.empty() || address.starts_with("169.254.")) return std::nullopt;
  return text("{}/{}", address, header.ifa_prefixlen);
}

// `entries` are in the kernel's order, which is that of getifaddrs().
void mark_later_addresses(std::vector<Link>& links, const std::vector<NetlinkEntry<ifaddrmsg>>& entries) {
  std::set<std::pair<int, int>> have_first;  // links and families
  for (const auto& entry : entries) {
    const auto link = std::ranges::find(links, static_cast<int>(entry.header.ifa_index), &Link::index);
    const auto address = reachable_address(entry);
    if (link == links.end() || !address) continue;
    const std::string label = entry.attributes.string(IFA_LABEL);
    if ((!label.empty() && label != link->name) ||
        !have_first.emplace(link->index, entry.header.ifa_family).second)
      link->later_addresses.push_back(*address);
  }
}

void add_addresses(std::vector<Link>& links) {
  auto entries = dump<ifaddrmsg>(RTM_GETADDR);
  mark_later_addresses(links, entries);
  const auto drawbacks = [](const NetlinkEntry<ifaddrmsg>& entry) {
    constexpr unsigned passing = IFA_F_SECONDARY | IFA_F_DEPRECATED | IFA_F_TENTATIVE;
    const bool is_v4 = entry.header.ifa_family == AF_INET;
    // A /32 beside a network's address is a service's, which may move to another host.
    return std::tuple(!is_v4, is_v4 && entry.header.ifa_prefixlen == 32, entry.header.ifa_flags & passing);
  };
  std::stable_sort(entries.begin(), entries.end(),
                   [&](const auto& one, const auto& other) { return drawbacks(one) < drawbacks(other); });
  for (const auto& entry : entries) {
    const auto link = std::find_if(links.begin(), links.end(), [&](const Link& known) {
      return known.index == static_cast<int>(entry.header.ifa_index);
    });
    const auto address = reachable_address(entry);
    if (link != links.end() && address) link->addresses.push_back(*address);
  }
}

// Of the main table's default routes, IPv4's before IPv6's and then the lowest metric.
void mark_default_route(std::vector<Link>& links) {
  std::optional<std::pair<bool, std::uint32_t>> least_cost;
  Link* best = nullptr;
  for (const auto& [header, attributes] : dump<rtmsg>(RTM_GETROUTE)) {
    if (header.rtm_dst_len != 0 || header.rtm_table != RT_TABLE_MAIN || header.rtm_type != RTN_UNICAST)
      continue;
    const int index = attributes.has(RTA_OIF) ? attributes.number<int>(RTA_OIF)
                                              : attributes.number<rtnexthop>(RTA_MULTIPATH).rtnh_ifindex;
    const auto link = std::ranges::find(links, index, &Link::index);
    const std::pair cost{header.rtm_family != AF_INET, attributes.number<std::uint32_t>(RTA_PRIORITY)};
    if (link == links.end() || !link->up || (least_cost && *least_cost <= cost)) continue;
    least_cost = cost;
    best = &*link;
    best->default_source = attribute_address(attributes, RTA_PREFSRC, header.rtm_family);
    best->default_gateway = attribute_address(attributes, RTA_GATEWAY, header.rtm_family);
  }
  if (best != nullptr) best->default_route = true;
}

std::vector<std::string> walk_stack(const std::vector<Link>& links, const std::string& name, bool upwards) {
  std::vector<const Link*> found;
  for (const Link& link : links) {
    if (link.name == name) found.push_back(&link);
  }
  std::vector<std::string> names{name};
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (const Link& other : links) {
      const Link& upper = upwards ? other : *found[next];
      const Link& lower = upwards ? *found[next] : other;
      if (upper.parent != lower.index && lower.master != upper.index) continue;
      if (std::find(found.begin(), found.end(), &other) != found.end()) continue;
      found.push_back(&other);
      names.push_back(other.name);
    }
  }
  return names;
}

}  // namespace

std::vector<Link> read_links() {
  std::vector<Link> links;
  for (const auto& entry : dump<ifinfomsg>(RTM_GETLINK)) links.push_back(link_of(entry));
  add_addresses(links);
  mark_default_route(links);
  return links;
}

std::vector<std::string> links_over(const std::vector<Link>& links, const std::string& name) {
  return walk_stack(links, name, true);
}

std::vector<std::string> links_under(const std::vector<Link>& links, const std::string& name) {
  return walk_stack(links, name, false);
}

}  // namespace presto
