#include "helperd/inventory/netlink.hpp"

#include <libmnl/libmnl.h>
#include <linux/if.h>
#include <linux/rtnetlink.h>
#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <tuple>

#include "common/base/format.hpp"
#include "common/base/ip_address.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"
#include "common/system/descriptor.hpp"

namespace presto {
namespace {

using Attributes = std::map<int, std::string>;  // payloads by type

// One message of a dump: its fixed header and its attributes.
template <typename Header>
struct Entry {
  Header header;
  Attributes attributes;
};

int collect_attribute(const nlattr* attribute, void* attributes) {
  (*static_cast<Attributes*>(attributes))[mnl_attr_get_type(attribute)].assign(
      static_cast<const char*>(mnl_attr_get_payload(attribute)), mnl_attr_get_payload_len(attribute));
  return MNL_CB_OK;
}

template <typename Header>
int collect_entry(const nlmsghdr* message, void* entries) {
  if (mnl_nlmsg_get_payload_len(message) < sizeof(Header)) return MNL_CB_OK;
  Entry<Header>& entry = static_cast<std::vector<Entry<Header>>*>(entries)->emplace_back();
  std::memcpy(&entry.header, mnl_nlmsg_get_payload(message), sizeof(Header));
  return mnl_attr_parse(message, sizeof(Header), collect_attribute, &entry.attributes);
}

// The start of an attribute as a `Value`; zeroes if it is absent.
template <typename Value>
Value attribute_as(const Attributes& attributes, int type) {
  Value value{};
  const auto found = attributes.find(type);
  if (found != attributes.end() && found->second.size() >= sizeof value) {
    std::memcpy(&value, found->second.data(), sizeof value);
  }
  return value;
}

std::string attribute_text(const Attributes& attributes, int type) {
  const auto found = attributes.find(type);
  return found == attributes.end() ? "" : found->second.substr(0, found->second.find('\0'));
}

// False, with errno set, on failure.
bool try_dump(std::uint16_t type, std::size_t header_bytes, mnl_cb_t collect, void* entries) {
  const auto close_socket = [](mnl_socket* open) { mnl_socket_close(open); };
  const std::unique_ptr<mnl_socket, decltype(close_socket)> socket(
      mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC), close_socket);
  if (!socket) return false;
  std::vector<char> buffer(32768);  // the most that the kernel puts in one datagram
  nlmsghdr* request = mnl_nlmsg_put_header(buffer.data());
  request->nlmsg_type = type;
  request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
  mnl_nlmsg_put_extra_header(request, header_bytes);
  if (mnl_socket_sendto(socket.get(), request, request->nlmsg_len) < 0) return false;
  const Deadline deadline(std::chrono::seconds(2));
  while (wait_until_ready(mnl_socket_get_fd(socket.get()), POLLIN, deadline)) {
    const ssize_t got = mnl_socket_recvfrom(socket.get(), buffer.data(), buffer.size());
    const int outcome = got < 0 ? MNL_CB_ERROR : mnl_cb_run(buffer.data(), got, 0, 0, collect, entries);
    if (outcome != MNL_CB_OK) return outcome == MNL_CB_STOP;
  }
  errno = ETIMEDOUT;
  return false;
}

template <typename Header>
std::vector<Entry<Header>> dump(std::uint16_t type) {
  // EINTR means that the table changed under the dump.
  for (int attempt = 0; attempt < 5; ++attempt) {
    std::vector<Entry<Header>> entries;
    if (try_dump(type, sizeof(Header), collect_entry<Header>, &entries)) return entries;
    if (errno != EINTR) break;
  }
  throw Refusal(make_finding(Code::inventory_failed,
                             "cannot list the network interfaces: " + describe_errno(errno),
                             "Allow AF_NETLINK sockets in this container or service."));
}

Link link_of(const Entry<ifinfomsg>& entry) {
  Attributes info;
  if (const auto nested = entry.attributes.find(IFLA_LINKINFO); nested != entry.attributes.end()) {
    mnl_attr_parse_payload(nested->second.data(), nested->second.size(), collect_attribute, &info);
  }
  // A veth's link is its peer, and a link in another namespace has an index that means nothing here.
  const bool stacked =
      attribute_text(info, IFLA_INFO_KIND) != "veth" && !entry.attributes.contains(IFLA_LINK_NETNSID);
  const unsigned flags = entry.header.ifi_flags;
  return {.index = entry.header.ifi_index,
          .name = attribute_text(entry.attributes, IFLA_IFNAME),
          .up = (flags & IFF_UP) != 0 && (flags & IFF_LOWER_UP) != 0,
          .loopback = (flags & IFF_LOOPBACK) != 0,
          .parent = stacked ? attribute_as<int>(entry.attributes, IFLA_LINK) : 0,
          .master = attribute_as<int>(entry.attributes, IFLA_MASTER)};
}

// Empty if the attribute is absent.
std::string attribute_address(const Attributes& attributes, int type, int family) {
  if (!attributes.contains(type) || (family != AF_INET && family != AF_INET6)) return {};
  IpAddress address{.is_v6 = family == AF_INET6};
  const std::string& bytes = attributes.at(type);
  std::memcpy(address.bytes.data(), bytes.data(), std::min(bytes.size(), address.bytes.size()));
  return address.str();
}

// Link-local addresses are left out: they need a zone, and cloud images add 169.254 ones for services.
std::optional<std::string> reachable_address(const Entry<ifaddrmsg>& entry) {
  const ifaddrmsg& header = entry.header;
  if (header.ifa_scope == RT_SCOPE_LINK || (header.ifa_flags & IFA_F_DADFAILED) != 0) return std::nullopt;
  // On a point-to-point link, IFA_ADDRESS is the peer's.
  const std::string address = attribute_address(
      entry.attributes, entry.attributes.contains(IFA_LOCAL) ? IFA_LOCAL : IFA_ADDRESS, header.ifa_family);
  if (address.empty() || address.starts_with("169.254.")) return std::nullopt;
  return text("{}/{}", address, header.ifa_prefixlen);
}

// `entries` are in the kernel's order, which is that of getifaddrs().
void mark_later_addresses(std::vector<Link>& links, const std::vector<Entry<ifaddrmsg>>& entries) {
  std::set<std::pair<int, int>> have_first;  // links and families
  for (const auto& entry : entries) {
    const auto link = std::ranges::find(links, static_cast<int>(entry.header.ifa_index), &Link::index);
    const auto address = reachable_address(entry);
    if (link == links.end() || !address) continue;
    const std::string label = attribute_text(entry.attributes, IFA_LABEL);
    if ((!label.empty() && label != link->name) ||
        !have_first.emplace(link->index, entry.header.ifa_family).second)
      link->later_addresses.push_back(*address);
  }
}

void add_addresses(std::vector<Link>& links) {
  auto entries = dump<ifaddrmsg>(RTM_GETADDR);
  mark_later_addresses(links, entries);
  const auto drawbacks = [](const Entry<ifaddrmsg>& entry) {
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
    const int index = attributes.contains(RTA_OIF)
                          ? attribute_as<int>(attributes, RTA_OIF)
                          : attribute_as<rtnexthop>(attributes, RTA_MULTIPATH).rtnh_ifindex;
    const auto link = std::ranges::find(links, index, &Link::index);
    const std::pair cost{header.rtm_family != AF_INET, attribute_as<std::uint32_t>(attributes, RTA_PRIORITY)};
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
