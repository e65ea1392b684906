#include "common/base/ip_address.hpp"

#include <arpa/inet.h>

#include <algorithm>

#include "common/base/strings.hpp"

namespace presto {

std::string IpAddress::str() const {
  std::array<char, INET6_ADDRSTRLEN> letters{};
  return ::inet_ntop(is_v6 ? AF_INET6 : AF_INET, bytes.data(), letters.data(), letters.size());
}

IpAddress Subnet::network() const {
  IpAddress masked = address;
  int bits_left = prefix_length;
  for (unsigned char& byte : masked.bytes) {
    byte &= static_cast<unsigned char>(0xff00U >> static_cast<unsigned>(std::clamp(bits_left, 0, 8)));
    bits_left -= 8;
  }
  return masked;
}

bool Subnet::holds(const IpAddress& host) const {
  return Subnet{host, prefix_length}.network() == network();
}

std::string Subnet::str() const {
  return network().str() + '/' + std::to_string(prefix_length);
}

std::optional<IpAddress> parse_ip_address(const std::string& address) {
  IpAddress parsed{.is_v6 = address.find(':') != std::string::npos};
  if (::inet_pton(parsed.is_v6 ? AF_INET6 : AF_INET, address.c_str(), parsed.bytes.data()) != 1)
    return std::nullopt;
  return parsed;
}

std::optional<Subnet> parse_subnet(const std::string& cidr) {
  const std::vector<std::string> parts = split(cidr, '/');
  if (parts.size() != 2) return std::nullopt;
  const std::optional<IpAddress> address = parse_ip_address(parts[0]);
  const std::int64_t length = parse_integer(parts[1]).value_or(-1);
  if (!address || length < 0 || length > address->bits()) return std::nullopt;
  return Subnet{*address, static_cast<int>(length)};
}

}  // namespace presto
