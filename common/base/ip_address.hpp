// IPv4 and IPv6 addresses and subnets, as values.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>

namespace presto {

struct IpAddress {
  bool is_v6 = false;
  std::array<unsigned char, 16> bytes{};  // in network order; an IPv4 address fills the first four

  int bits() const { return is_v6 ? 128 : 32; }
  std::span<const unsigned char> used_bytes() const { return std::span(bytes).first(is_v6 ? 16 : 4); }
  std::string str() const;
  friend auto operator<=>(const IpAddress&, const IpAddress&) = default;
};

// An address with the length of its network's prefix: "10.0.0.5/24".
struct Subnet {
  IpAddress address;
  int prefix_length = 0;

  IpAddress network() const;
  bool holds(const IpAddress& host) const;
  std::string str() const;  // of the network: "10.0.0.0/24"
};

// Numeric forms only: no name is looked up.
std::optional<IpAddress> parse_ip_address(const std::string& address);
std::optional<Subnet> parse_subnet(const std::string& cidr);

}  // namespace presto
