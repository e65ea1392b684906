#include "common/placement/address_source.hpp"

#include <arpa/inet.h>

#include <array>
#include <optional>
#include <tuple>

#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/placement/ignored_devices.hpp"

namespace presto {
namespace {

struct Subnet {
  int family = AF_INET;
  std::array<unsigned char, 16> bytes{};
  int prefix_length = 0;
};

std::optional<Subnet> parse_subnet(const std::string& cidr) {
  const std::vector<std::string> parts = split(cidr, '/');
  if (parts.size() != 2) return std::nullopt;
  Subnet subnet{.family = cidr.find(':') == std::string::npos ? AF_INET : AF_INET6};
  subnet.prefix_length =
      static_cast<int>(std::clamp<std::int64_t>(parse_integer(parts[1]).value_or(0), 0, 128));
  if (::inet_pton(subnet.family, parts[0].c_str(), subnet.bytes.data()) != 1) return std::nullopt;
  return subnet;
}

bool subnet_holds(const Subnet& subnet, const std::string& address) {
  const auto host = parse_subnet(address);
  if (!host || host->family != subnet.family) return false;
  for (int bit = 0; bit < subnet.prefix_length; ++bit) {
    if (((subnet.bytes[bit / 8] ^ host->bytes[bit / 8]) & (0x80U >> (bit % 8))) != 0) return false;
  }
  return true;
}

std::string offer_interfaces(const Draft& draft) {
  std::vector<std::string> offers;
  for (const NetDevice& device : draft.inventory.net_devices) {
    if (!can_carry_address(draft, device)) continue;
    // Addresses differ from node to node, and would keep equal findings from merging.
    offers.push_back(device.name);
  }
  if (offers.empty()) return "Bring an interface up and give it an address.";
  return text("Give --presto-address one of {}, or a network that holds its address.", join(offers, ", "));
}

AddressSource source_by_name(const Draft& draft, const std::string& name) {
  const NetDevice* device = find_net_device(draft.inventory, name);
  if (device == nullptr) {
    throw Refusal(make_finding(Code::interface_unknown, text("there is no network interface '{}'", name),
                               offer_interfaces(draft)));
  }
  if (can_carry_address(draft, *device)) return preferred_address_of(*device);
  const char* fault = device->down ? "is down" : "has no address that other nodes can reach";
  if (site_ignores(draft.site, {device->name, device->pci}))
    fault = "is on the site's list of ignored devices";
  throw Refusal(make_finding(Code::address_missing, text("network interface {} {}", name, fault),
                             offer_interfaces(draft)));
}

}  // namespace

const NetDevice* find_net_device(const Inventory& inventory, std::string_view name) {
  for (const NetDevice& device : inventory.net_devices) {
    if (device.name == name) return &device;
  }
  return nullptr;
}

bool can_carry_address(const Draft& draft, const NetDevice& device) {
  return !device.down && (draft.inventory.recorded || !device.addresses.empty()) &&
         !site_ignores(draft.site, {device.name, device.pci});
}

AddressSource preferred_address_of(const NetDevice& device) {
  return {&device, device.addresses.empty() ? "" : device.addresses.front()};
}

const NetDevice* primary_net_device(const Draft& draft) {
  const auto merit = [](const NetDevice& device) {
    return std::tuple(device.primary, !device.pci.empty(), !device.loopback);
  };
  const NetDevice* best = nullptr;
  for (const NetDevice& device : draft.inventory.net_devices) {
    if ((best == nullptr || merit(device) > merit(*best)) && can_carry_address(draft, device)) best = &device;
  }
  return best;
}

std::vector<AddressSource> requested_address_sources(const Draft& draft, int slot) {
  const std::string& wish = draft.request.addresses[draft.request.addresses.size() == 1 ? 0 : slot];
  const auto subnet = parse_subnet(wish);
  if (!subnet) return {source_by_name(draft, wish)};
  if (draft.inventory.recorded) {
    throw Refusal(make_finding(Code::address_missing,
                               text("a recorded topology has no addresses to match against {}", wish),
                               "Name the interfaces in --presto-address, or plan on the node itself."));
  }
  std::vector<AddressSource> sources;
  for (const NetDevice& device : draft.inventory.net_devices) {
    const auto match =
        std::find_if(device.addresses.begin(), device.addresses.end(),
                     [&](const std::string& address) { return subnet_holds(*subnet, address); });
    if (match != device.addresses.end() && can_carry_address(draft, device))
      sources.push_back({&device, *match});
  }
  if (sources.size() > 1) std::erase_if(sources, [](const auto& source) { return source.device->loopback; });
  if (!sources.empty()) return sources;
  throw Refusal(make_finding(Code::address_missing,
                             text("no interface that is up has an address in {}", wish),
                             offer_interfaces(draft)));
}

}  // namespace presto
